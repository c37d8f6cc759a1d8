"""Kernels that only their own user can reach. On TCP, any account may read a kernel's output."""

import shutil
import tempfile
import weakref
from typing import Any

from jupyter_client.manager import AsyncKernelManager

_LONGEST_FOLDER = 60  # a socket's whole path may have about 100 bytes


class PrivateKernel(AsyncKernelManager):
    """Talks to its kernel through Unix sockets, in a folder that nobody else may enter."""

    def __init__(self, **settings: Any) -> None:
        usual = tempfile.gettempdir()
        short = usual if len(usual.encode(errors="replace")) <= _LONGEST_FOLDER else "/tmp"
        folder = tempfile.mkdtemp(prefix="kernel-", dir=short)
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        super().__init__(**settings | {"transport": "ipc", "ip": f"{folder}/socket"})
