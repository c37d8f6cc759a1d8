"""A cache of finished builds.

An entry is a folder that never changes: it is made under `staging/` and renamed into
`builds/`. It records every file that the build read or wrote, and is used only while they are
unchanged.
"""

import contextlib
import contextvars
import fcntl
import hashlib
import itertools
import json
import os
import re
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ...errors import TensorTrailError
from ...system import clock, folders
from ...version import VERSION

LIMIT_BYTES, LIMIT_ENTRIES = 5 * 10**9, 2000
_KEPT_LOGS = 50
_BETWEEN_COUNTS = 20  # small builds: adding up a full cache takes a tenth of a second
_LARGEST_HASHED = 4 << 20
_INSTALLED = tuple({sys.prefix + os.sep, sys.base_prefix + os.sep, "/usr/"})

# Fills a folder, and returns the paths that the result depends on, present or not.
Recipe = Callable[[Path], Iterable[str]]

_builds = itertools.count()
_may_build = contextvars.ContextVar("may_build", default=True)


@contextlib.contextmanager
def only_finished() -> Iterator[None]:
    """In this block, `entry` raises where it would have built or waited."""
    token = _may_build.set(False)
    try:
        yield
    finally:
        _may_build.reset(token)


def stamp(path: str) -> str:
    """What changes when a file does: a hash for one's own files, size and time for the rest."""
    try:
        status = os.stat(path)
        if path.startswith(_INSTALLED) or status.st_size > _LARGEST_HASHED:
            return f"{status.st_size}:{status.st_mtime_ns}"
        return digest(Path(path))
    except OSError:
        return "absent"


def digest(*files: Path) -> str:
    """Identifies our own code, which an update can change under the same version number."""
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()


def entry(identity: object, recipe: Recipe) -> Path:
    """The up-to-date entry for `identity` (any JSON value), built at most once at a time."""
    if re.search("=native|-xHost", described := json.dumps([VERSION, identity])):
        described += os.uname().nodename  # a cluster's nodes share a home, and not a processor
    key = hashlib.sha256(described.encode()).hexdigest()[:24]
    if found := _find(key):
        return found
    if not _may_build.get():
        raise TensorTrailError("It has not been built.")
    root = folders.cache()
    with folders.writing_to_cache():
        (root / "builds").mkdir(0o755, exist_ok=True)
        (root / "staging").mkdir(0o755, exist_ok=True)
        _sweep(root)
        with clock.own.stopped(), _staging(root / "staging" / key) as folder:
            if found := _find(key):
                return found
            started = time.time_ns()
            stamps = {path: _stamp_as_read(path, started) for path in recipe(folder)}
            outputs = {str(x.relative_to(folder)): stamp(str(x)) for x in folder.rglob("*")}
            (folder / "outputs.json").write_text(json.dumps(outputs))
            (folder / "inputs.json").write_text(json.dumps(stamps))
            folders.protect(folder)
            built = folder.rename(root / "builds" / f"{key}-{uuid.uuid4().hex[:8]}")
    if _size(built) > LIMIT_BYTES / 1000 or next(_builds) % _BETWEEN_COUNTS == 0:
        _evict(root)
    return built


def inputs(built: Path) -> dict[str, str]:
    return dict(json.loads((built / "inputs.json").read_bytes()))


def local_inputs(built: Path) -> dict[Path, bool]:
    """An entry's inputs under the current folder, and whether each is still as it was read."""
    with contextlib.suppress(OSError):  # the entry may have been evicted
        own = {x: was for x, was in sorted(inputs(built).items()) if not os.path.isabs(x)}
        return {Path(path): stamp(path) == was for path, was in own.items()}
    return {}


def keep_log(text: str) -> Path:
    logs = folders.cache() / "logs"
    logs.mkdir(exist_ok=True)
    log = logs / f"{hashlib.sha256(text.encode()).hexdigest()[:12]}.log"
    log.write_text(text, encoding="utf-8")
    for old in _newest_first(logs)[_KEPT_LOGS:]:
        old.unlink(missing_ok=True)
    return log


def size() -> int:
    return sum(map(_size, folders.cache().glob("builds/*")))


def discard(built: Path) -> None:
    (built / "inputs.json").unlink(missing_ok=True)  # from here on, nobody finds it
    shutil.rmtree(built, ignore_errors=True)


def damaged(root: Path) -> list[Path]:
    """The entries whose own files have been cut, changed or lost."""
    recorded = (file.parent for file in root.glob("builds/*/outputs.json"))
    return [built for built in recorded if not _is_whole(built)]


def _is_whole(built: Path) -> bool:
    with contextlib.suppress(OSError, ValueError):
        outputs = json.loads((built / "outputs.json").read_bytes())
        return all(stamp(str(built / name)) == recorded for name, recorded in outputs.items())
    return False


def _find(key: str) -> Path | None:
    for built in (each for root in folders.caches() for each in root.glob(f"builds/{key}-*")):
        with contextlib.suppress(OSError, ValueError):
            if not _is_whole(built):
                if built.parents[1] == folders.cache():
                    discard(built)
            elif all(stamp(path) == recorded for path, recorded in inputs(built).items()):
                with contextlib.suppress(OSError):  # the shared cache is read-only
                    os.utime(built)
                return built
    return None


def _stamp_as_read(path: str, started: int) -> str:
    """A file saved during the build may have been read before or after, so it matches nothing."""
    with contextlib.suppress(OSError):
        if started < os.stat(path).st_mtime_ns <= time.time_ns():
            return "edited during the build"
    return stamp(path)


@contextlib.contextmanager
def _staging(folder: Path, *, wait: bool = True) -> Iterator[Path]:
    """An empty folder, locked against other processes, that leaves nothing behind."""
    lock = folder.with_suffix(".lock")
    while True:
        with open(lock, "w") as handle:
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            if os.fstat(handle.fileno()).st_nlink == 0:
                continue  # its last holder deleted it, so locking it excludes nobody
            try:
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(0o755)
                yield folder
                return
            finally:
                shutil.rmtree(folder, ignore_errors=True)
                lock.unlink(missing_ok=True)


def _sweep(root: Path) -> None:
    """Clear away the builds of processes that were killed."""
    for lock in root.glob("staging/*.lock"):
        with contextlib.suppress(BlockingIOError), _staging(lock.with_suffix(""), wait=False):
            pass


def _evict(root: Path) -> None:
    total = 0
    for count, built in enumerate(_newest_first(root / "builds")):
        total += _size(built)
        if count and (total > LIMIT_BYTES or count >= LIMIT_ENTRIES):
            discard(built)


def _newest_first(folder: Path) -> list[Path]:
    times = {}
    for path in folder.glob("*"):
        with contextlib.suppress(FileNotFoundError):  # another kernel may be evicting too
            times[path] = path.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)


def _size(built: Path) -> int:
    with contextlib.suppress(FileNotFoundError):
        return sum(file.stat().st_size for file in os.scandir(built))
    return 0
