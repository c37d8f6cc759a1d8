"""Import TensorFlow without its start-up log, and if asked without its installed plug-ins."""

import contextlib
import os
import sys
import tempfile
from unittest import mock


@contextlib.contextmanager
def quietly():
    """Silence the logs, here and in child processes. Set a variable first to keep its log."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("ITEX_CPP_MIN_LOG_LEVEL", "3")
    # TensorFlow's own use of oneDNN is on for some processors only, and would blur who did what.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    with tempfile.TemporaryFile() as log:  # a few lines are written whatever the level
        original = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)


def without_installed_plugins():
    """TensorFlow has no switch for this, so tell it that their folder does not exist."""
    if "tensorflow" in sys.modules and _itex_is_loaded():
        raise RuntimeError("TensorFlow has already loaded ITEX: restart the kernel.")
    exists = os.path.exists
    return mock.patch(
        "os.path.exists", lambda path: not str(path).endswith("tensorflow-plugins") and exists(path)
    )


def _itex_is_loaded():
    with open("/proc/self/maps") as libraries:
        return "libitex" in libraries.read()
