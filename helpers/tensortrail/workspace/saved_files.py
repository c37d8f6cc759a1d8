"""Read a workspace's notebooks and log, perhaps as root, and nothing that is outside it."""

import os
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from ..errors import UsageError
from ..system import handout
from . import journal

_NOTEBOOK = "[!.]*.ipynb"


class Saved(NamedTuple):
    path: Path
    content: bytes = b""
    time: float = 0  # when it was last written
    failure: str = ""  # why it was not read


def read(workspace: Path) -> Iterator[Saved]:
    """Each file is opened through its folder's descriptor, so a link made meanwhile cannot win."""
    try:
        workspace.lstat()  # tells one that is not there from one that we may not open
        if link := _foreign_link(workspace.absolute()):
            yield Saved(workspace, failure=f"{link} is a link to another's files, so is not read.")
        elif workspace.is_file():
            yield _open(workspace, str(workspace.resolve()), None)
        else:
            yield from _walk(workspace)
    except FileNotFoundError:
        return
    except OSError as error:
        yield _failed(workspace, error)


def _foreign_link(path: Path) -> Path | None:
    """A link on the way, by which a learner could pass off what is not theirs as a workspace."""
    links = (each for each in (path, *path.parents) if each.is_symlink())
    trusted = (0, os.geteuid())
    return next((x for x in links if x.lstat().st_uid not in (*trusted, x.stat().st_uid)), None)


def _walk(workspace: Path) -> Iterator[Saved]:
    root, errors = workspace.resolve(), list[OSError]()
    for top, folders, names, descriptor in os.fwalk(root, onerror=errors.append):
        # Hidden names are autosaves and macOS's records, and out/ is what lessons build.
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "out")
        if Path(top, "helpers/tensortrail").is_dir() and "notebooks" in folders:
            folders.remove("notebooks")  # a whole clone was handed in, and those are solved
        for name in sorted(x for x in names if x == journal.NAME or fnmatch(x.lower(), _NOTEBOOK)):
            path = workspace / Path(top, name).relative_to(root)
            if not path.is_symlink():
                yield _open(path, name, descriptor)
            elif not Path(os.path.realpath(path)).is_relative_to(root):
                yield Saved(path, failure=f"{path} is a link out of the workspace, so is not read.")
    for error in errors:
        if not (workspace / error.filename).is_symlink():
            yield _failed(workspace / error.filename, error)


def _open(path: Path, name: str, folder: int | None) -> Saved:
    try:
        opened = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        return Saved(path, time=os.fstat(opened).st_mtime, content=handout.read_whole(path, opened))
    except UsageError as error:
        return Saved(path, failure=str(error))
    except OSError as error:
        return _failed(path, error)


def _failed(path: Path, error: OSError) -> Saved:
    return Saved(path, failure=f"{path} cannot be read: {error.strerror}.")
