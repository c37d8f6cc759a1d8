"""A learner's folder of lessons. docs/workspace.md defines the format, which is a promise."""

import itertools
import shutil
from pathlib import Path

from .. import handout
from ..errors import UsageError
from ..lessons import Lesson
from . import edition

MANIFEST = ".tensortrail.json"
PREVIOUS = "previous"


def hand_out(folder: Path) -> handout.Changes:
    """Write the lessons that are missing, refresh the untouched ones, and keep all others."""
    return handout.write(folder / MANIFEST, edition.files())


def reset(folder: Path, lesson: Lesson) -> list[Path]:
    """Restore a lesson and its projects, and return the copies kept of the learner's versions."""
    if not (folder / MANIFEST).exists():
        raise UsageError(f"{folder} is not a workspace. Name the folder that has your lessons.")
    files = dict(edition.files_of(lesson))
    edited = handout.write(folder / MANIFEST, files.items()).kept
    attic = next(p for n in itertools.count(1) if not (p := folder / PREVIOUS / str(n)).exists())
    try:
        for name in edited:
            (attic / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(folder / name, attic / name)
    except OSError as error:
        raise UsageError(f"Cannot keep your copy in {attic}, so it stays: {error}") from None
    handout.write(folder / MANIFEST, files.items())
    return [attic / name for name in edited]
