"""After `tensortrail warm`, lessons need no network. docs/teaching.md runs the same for all."""

import os
import subprocess
import sys

import pytest

from tensortrail.system import folders

# Between them: the weights, C++ programs, a C++ exercise, and ranks that talk over sockets.
WARM = [sys.executable, "-m", "tensortrail", "warm", "10", "14"]


@pytest.mark.slow
def test_warmed_lessons_run_with_only_loopback_and_build_nothing(no_network, tmp_path, warmed):
    warmed("10", "14")
    newcomer = {
        "HOME": str(tmp_path),
        "PATH": os.environ["PATH"],
        "TENSORTRAIL_SHARED_CACHE": str(folders.cache()),
    }
    offline = subprocess.run([*no_network, *WARM], env=newcomer, capture_output=True, text=True)
    assert offline.returncode == 0, offline.stderr
    assert offline.stdout.count(": ran in") == 2
    # Inductor must be able to write, so its folder starts as a copy of the shared one.
    own = tmp_path / ".cache" / "tensortrail"
    assert [x.name for x in own.iterdir()] == ["inductor"]
    assert [x for x in own.rglob("*") if not (folders.cache() / x.relative_to(own)).exists()] == []
