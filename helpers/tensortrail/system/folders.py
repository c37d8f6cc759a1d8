"""Where the course, the caches and temporary files live."""

import contextlib
import errno
import grp
import os
import pwd
import shutil
import stat
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from ..errors import SetupError
from .lazy import shell

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
MANIFEST = ".tensortrail.json"
# An editor or a hub starts this Python without activating its environment, where cmake and gdb are.
PROGRAMS = Path(sysconfig.get_path("scripts"))

_PACKAGE = Path(__file__).resolve().parents[1]
_LEAST_SCRATCH = 1 << 20


def notebooks() -> Path:
    """The solved course: inside the package in a wheel, beside it in a checkout."""
    packaged = _PACKAGE / "notebooks"
    return packaged if packaged.is_dir() else _PACKAGE.parents[1] / "notebooks"


def is_workspace(folder: Path) -> bool:
    return os.path.exists(folder / MANIFEST)


def here() -> Path:
    """The current folder, or in a kernel its notebook's, which `%cd` does not change."""
    return Path(shell().starting_dir) if hasattr(shell(), "kernel") else Path.cwd()


def workspace_here() -> Path | None:
    with contextlib.suppress(OSError):  # the folder may have been deleted
        return next(filter(is_workspace, [here(), *here().parents]), None)
    return None


def is_local_file(path: Path) -> bool:
    return not path.is_absolute() and ".." not in path.parts and path.is_file()


def cache() -> Path:
    """The cache that this user writes, created on demand."""
    chosen = os.environ.get("TENSORTRAIL_CACHE")
    folder = Path(chosen or platformdirs.user_cache_dir("tensortrail")).expanduser().absolute()
    with writing_to_cache():
        # Others may read a chosen cache, so that an instructor can share it.
        folder.mkdir(mode=0o755 if chosen else 0o700, parents=True, exist_ok=True)
        for place, status in _holding_programs(folder):
            if status.st_uid not in (0, os.geteuid()) or _others_may_write(status):
                raise _untrusted(place, "TENSORTRAIL_CACHE")
    return folder


def caches() -> list[Path]:
    """Every cache to read, the instructor's first."""
    if not (name := os.environ.get("TENSORTRAIL_SHARED_CACHE")):
        return [cache()]
    shared = Path(name).expanduser().absolute()
    # Naming it means trusting its owner and its group, but not everyone.
    for place, status in _holding_programs(shared):
        if status.st_mode & stat.S_IWOTH:
            raise _untrusted(place, "TENSORTRAIL_SHARED_CACHE")
    return [shared, cache()]


@contextlib.contextmanager
def writing_to_cache() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "Set TENSORTRAIL_CACHE to a folder of your own with free space."
        raise SetupError(f"Cannot write to the cache ({error}). {advice}") from None


def protect(folder: Path) -> None:
    """Whatever the umask, let only its owner change what is in `folder`."""
    for path in [folder, *folder.rglob("*")]:
        if not path.is_symlink():
            path.chmod(path.stat().st_mode & ~(stat.S_IWGRP | stat.S_IWOTH))


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder. Running out of room in it is a SetupError."""
    folder = None
    try:
        with tempfile.TemporaryDirectory(prefix="tensortrail-") as folder:
            # Asked first, as a child process that finds it full could only seem to have failed.
            if shutil.disk_usage(folder).free < _LEAST_SCRATCH:
                raise no_room(Path(folder).parent)
            yield Path(folder)
    except OSError as error:
        if folder and error.errno not in NO_ROOM:
            raise
        advice = "Make room there, or set TMPDIR to another folder and start again."
        raise SetupError(f"Cannot write to the temporary folder ({error}). {advice}") from None


def put_first(variable: str, folder: Path) -> None:
    if str(folder) not in (places := os.environ.get(variable, "").split(os.pathsep)):
        os.environ[variable] = os.pathsep.join(filter(None, [str(folder), *places]))


def no_room(folder: Path) -> OSError:
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))


def _holding_programs(cache: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """The cache, and its folders of programs if other users can reach them."""
    for place in (cache, cache / "builds", cache / "staging", cache / "compiler"):
        with contextlib.suppress(OSError):
            yield place, (status := place.stat())
            if place == cache and not status.st_mode & (stat.S_IXGRP | stat.S_IXOTH):
                return


def _others_may_write(status: os.stat_result) -> bool:
    if status.st_mode & stat.S_IWOTH:
        return True
    if not status.st_mode & stat.S_IWGRP:
        return False
    try:  # many systems give each user a group of their own, and a umask that opens files to it
        group, owner = grp.getgrgid(status.st_gid), pwd.getpwuid(status.st_uid).pw_name
    except KeyError:
        return True
    return {group.gr_name, *group.gr_mem} != {owner}


def _untrusted(folder: Path, variable: str) -> SetupError:
    problem = f"Another user can write to {folder}, so the programs in it are not safe to run."
    return SetupError(f"{problem} Set {variable} to a folder that only its owner can write.")
