"""JupyterHub for a class on one machine. docs/jupyterhub.md is the guide.

Each learner is a Unix account in one group, with a private copy of the course. What they share
(the environment, the course and the warmed cache) they can only read.
"""

import grp
import os
import pwd
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tensortrail import folders

GROUP = os.environ.get("TENSORTRAIL_GROUP", "tensortrail")
THREADS = os.environ.get("TENSORTRAIL_THREADS", "2")
SHARED_CACHE = Path(os.environ.get("TENSORTRAIL_SHARED_CACHE", "/srv/tensortrail/cache")).resolve()

THREAD_LIMITS = [
    "OMP_NUM_THREADS",  # torch, in Python and in C++
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "TORCHINDUCTOR_COMPILE_THREADS",
    "DPCPP_CPU_NUM_CUS",  # the tracks: SYCL, lavapipe and TensorFlow
    "LP_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
]
# Runs as the learner. torch keeps compiled code under a name in /tmp that anyone could take first.
START = """
umask 077
export TMPDIR="$HOME/.cache/tmp"
mkdir -p "$TMPDIR" "$HOME/tensortrail"
tensortrail start "$HOME/tensortrail" --no-lab
exec jupyterhub-singleuser "$@"
"""


def open_to_learners(root: Path, learners: set[int]) -> Iterator[Path]:
    """The files under `root`, and the folders above it, that a learner could change."""
    below = (Path(top, name) for top, dirs, files in os.walk(root) for name in dirs + files)
    for path in [root, *root.parents, *below]:
        status = path.lstat()
        guarded = path in root.parents and status.st_mode & stat.S_ISVTX  # as /tmp is
        writable = status.st_mode & stat.S_IWOTH or (
            status.st_gid and status.st_mode & stat.S_IWGRP
        )
        if status.st_uid in learners or (writable and not guarded and not path.is_symlink()):
            yield path


def refuse_unless_ready() -> None:
    try:
        group = grp.getgrnam(GROUP)
    except KeyError:
        sys.exit(f"There is no group {GROUP}. Make it, and add each learner's account to it.")
    if not (SHARED_CACHE / "builds").is_dir():
        sys.exit(f"{SHARED_CACHE} holds no builds. Run `tensortrail warm` with it as the cache.")
    accounts = [u for u in pwd.getpwall() if u.pw_name in group.gr_mem or u.pw_gid == group.gr_gid]
    course = Path(folders.__file__).parent, folders.notebooks()
    core = Path(sys.prefix).resolve()
    for root in (SHARED_CACHE, *course, core, *core.parent.glob("track-*")):
        for path in open_to_learners(root, {account.pw_uid for account in accounts}):
            sys.exit(f"A learner could change {path}. Give it to root, and `chmod -R go-w` it.")


refuse_unless_ready()

c: Any = get_config()  # type: ignore[name-defined]  # noqa: F821
c.JupyterHub.bind_url = "http://127.0.0.1:8000"
c.PAMAuthenticator.allowed_groups = {GROUP}
c.PAMAuthenticator.allow_existing_users = False
c.Spawner.cmd = ["/bin/sh", "-c", START, "tensortrail"]
c.Spawner.notebook_dir = "~/tensortrail"
c.Spawner.default_url = f"/lab/tree/{folders.lessons()[0].name}"
c.Spawner.http_timeout = 180  # a whole class logs in at once
c.Spawner.args = ["--MappingKernelManager.cull_idle_timeout=1800"]
c.Spawner.args += ["--MappingKernelManager.cull_connected=True"]
c.Spawner.environment = {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "JUPYTER_PREFER_ENV_PATH": "1",
    "TENSORTRAIL_SHARED_CACHE": str(SHARED_CACHE),
    "OMP_WAIT_POLICY": "PASSIVE",  # an idle thread that spins takes a core from someone else
    **dict.fromkeys(THREAD_LIMITS, THREADS),
}
