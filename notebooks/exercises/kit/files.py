"""The learner's own files: those that they write, and those that a lesson's cells make."""

import runpy
import traceback
from pathlib import Path
from types import SimpleNamespace

from tensortrail.exercises import Mistake


def run_python(file: Path) -> SimpleNamespace:
    """Run it afresh, and give the names that it defines. An error in it is a Mistake."""
    try:
        return SimpleNamespace(**runpy.run_path(str(file)))
    except Exception as error:
        frames = [x for x in traceback.extract_tb(error.__traceback__) if x.filename == str(file)]
        place = f" at `{frames[-1].line}`" if frames else ""
        raise Mistake(f"{file.name} raised {type(error).__name__}{place}: {error}") from None


def require(*made_by_cells: Path) -> None:
    for file in made_by_cells:
        if not file.exists():
            raise Mistake(f"There is no {file} yet. Run the lesson's cells, down to this one.")
