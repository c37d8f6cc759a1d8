"""Download and build ahead of time, so that lessons start at once and need no network."""

import sys
from pathlib import Path

import nbformat

from .. import assets
from ..cpp import build
from ..exercises import answers
from . import refresh, tracks


def compile_headers() -> None:
    build.prepare(with_sycl=_lessons_mention("--sycl"))


def fetch_weights() -> None:
    if _lessons_mention("weights_file") and not assets.stored_weights():
        print("Downloading ResNet-50's weights, once only (100 MB)", file=sys.stderr)
        assets.weights_file()


def run_lesson(lesson: Path) -> None:
    """Run it as solved, and then its answer cells as handed out. That fills the cache for both."""
    notebook = nbformat.read(lesson, as_version=4)
    for cell, _ in answers.cells_by_id(notebook).values():
        notebook.cells.append(nbformat.v4.new_code_cell(answers.blanked(cell.source)))
    refresh.execute(notebook)


def _lessons_mention(word: str) -> bool:
    return any(word.encode() in lesson.read_bytes() for lesson in tracks.lessons_here())
