"""JupyterHub for a class on one machine. docs/jupyterhub.md is the guide.

Each learner is a Unix account in one group, with a private copy of the course. What they share
(the environment, the course and the warmed cache) they can only read.
"""

import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jupyterhub.auth import PAMAuthenticator
from tornado.web import HTTPError

from tensortrail import UsageError
from tensortrail.course import lessons
from tensortrail.server import lab
from tensortrail.system import folders
from tensortrail.workspace import front_page, learners, updates

GROUP = os.environ.get(learners.GROUP_VARIABLE, learners.USUAL_GROUP)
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
START = f"""
umask 077
export TMPDIR="$HOME/.cache/tmp" TENSORTRAIL_WORK="$HOME/{updates.ON_A_HUB}"
[ -d "$TENSORTRAIL_WORK" ] || export JUPYTERHUB_DEFAULT_URL=/lab/tree/{lessons.every()[0].path.name}
mkdir -p "$TMPDIR" "$TENSORTRAIL_WORK"
tensortrail start "$TENSORTRAIL_WORK" --no-lab
exec jupyterhub-singleuser "$@"
"""
NOT_ENROLLED = (
    "Your password is right, but your account is not in this class. "
    f"Ask your instructor to add it to the group {GROUP}."
)


def open_to_learners(root: Path, learner_ids: set[int]) -> Iterator[Path]:
    """The files under `root`, and the folders above it, that a learner could change."""
    below = (Path(top, name) for top, dirs, files in os.walk(root) for name in dirs + files)
    for path in [root, *root.parents, *below]:
        status = path.lstat()
        guarded = path in root.parents and status.st_mode & stat.S_ISVTX  # as /tmp is
        writable = status.st_mode & stat.S_IWOTH or (
            status.st_gid and status.st_mode & stat.S_IWGRP
        )
        if status.st_uid in learner_ids or (writable and not guarded and not path.is_symlink()):
            yield path


def refuse_unless_ready() -> None:
    try:
        accounts = learners.enrolled(GROUP)
    except UsageError as error:
        sys.exit(str(error))
    if not (SHARED_CACHE / "builds").is_dir():
        sys.exit(f"{SHARED_CACHE} holds no builds. Run `classroom/hub warm` first.")
    course = Path(folders.__file__).parent, folders.notebooks()
    core = Path(sys.prefix).resolve()
    for root in (SHARED_CACHE, *course, core, *core.parent.glob("track-*")):
        for path in open_to_learners(root, {account.pw_uid for account in accounts}):
            sys.exit(f"A learner could change {path}. Give it to root, and `chmod -R go-w` it.")


class ClassAuthenticator(PAMAuthenticator):  # type: ignore[misc]
    def check_allowed(self, username: str, authentication: Any = None) -> bool:
        """This is asked only once the password is known to be right."""
        if not super().check_allowed(username, authentication):
            raise HTTPError(403, NOT_ENROLLED)
        return True

    async def refresh_user(self, user: Any, handler: Any = None) -> bool:
        """A session lasts for weeks, and must end when its account leaves the class."""
        return any(account.pw_name == user.name for account in learners.enrolled(GROUP))


refuse_unless_ready()

c: Any = get_config()  # type: ignore[name-defined]  # noqa: F821
c.JupyterHub.bind_url = "http://127.0.0.1:8000"
c.JupyterHub.authenticator_class = ClassAuthenticator
c.PAMAuthenticator.allowed_groups = {GROUP}
c.PAMAuthenticator.allow_existing_users = False
c.PAMAuthenticator.refresh_pre_spawn = True
c.PAMAuthenticator.pam_normalize_username = True  # or names are put in lower case, and not found
c.Spawner.cmd = ["/bin/sh", "-c", START, "tensortrail"]
c.Spawner.notebook_dir = f"~/{updates.ON_A_HUB}"
c.Spawner.default_url = f"/lab/tree/{front_page.NAME}"
c.Spawner.http_timeout = 600  # a whole class logs in at once
c.Spawner.args = [
    "--MappingKernelManager.cull_idle_timeout=1800",
    "--MappingKernelManager.cull_connected=True",
    # A server that has stopped is started by the next login, and that brings the corrections.
    "--TerminalManager.cull_inactive_timeout=28800",
    "--ServerApp.shutdown_no_activity_timeout=3600",
]
c.Spawner.environment = {
    "PATH": f"{folders.PROGRAMS}{os.pathsep}{os.environ['PATH']}",
    "JUPYTER_PREFER_ENV_PATH": "1",
    "JUPYTER_CONFIG_PATH": str(lab.SETTINGS),
    "TENSORTRAIL_SHARED_CACHE": str(SHARED_CACHE),
    "OMP_WAIT_POLICY": "PASSIVE",  # an idle thread that spins takes a core from someone else
    **dict.fromkeys(THREAD_LIMITS, THREADS),
}
