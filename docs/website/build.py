"""Build the website from the solved notebooks and docs/, with no network: build.py FOLDER."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import known_errors
import nbformat
from sphinx.cmd.build import build_main

from tensortrail.course import answers, edition, lessons
from tensortrail.course.cells import DIAGRAM_TAG, by_exercise
from tensortrail.exercises import guidance, spec

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
LEARNER_EDITIONS = "learner"  # conf.py keeps this folder from becoming pages


def folded(title: str, body: str) -> str:
    return f'<details class="fold"><summary>{title}</summary>\n\n{body}\n\n</details>'


def help_for(listing: spec.Listing) -> Iterator[str]:
    for number, hint in enumerate(listing.guide.hints, 1):
        yield folded(f"Hint {number}", hint)
    yield folded("Solution", guidance.explained(listing))


def for_reading(lesson: lessons.Lesson) -> Any:
    """The lesson with its outputs, but with each answer blank, and its help folded below it."""
    notebook = lesson.read()
    notebook.metadata.language_info["pygments_lexer"] = "ipython3"
    pairs = by_exercise(notebook)
    for listing in spec.of_lesson(lesson):
        cells, check = pairs[listing.id]
        folds = nbformat.v4.new_markdown_cell("\n\n".join(help_for(listing)))
        notebook.cells[notebook.cells.index(check)] = folds
        for answer in cells:
            answer.source, answer.outputs = answers.blanked(answer.source), []
    for cell in notebook.cells:
        if DIAGRAM_TAG in cell.metadata.get("tags", []):
            cell.metadata.tags.append("remove-input")
    notebook.cells = [part for cell in notebook.cells for part in with_described_figures(cell)]
    title, _, opening = notebook.cells[0].source.partition("\n")
    notebook.cells[0].source = f"{title}\n\n{offer(lesson)}\n{opening}"
    return notebook


def with_described_figures(cell: Any) -> Iterator[Any]:
    """A cell can give only one `alt`, so each further figure gets a cell, with no input."""
    yield cell
    if cell.cell_type != "code":
        return
    outputs, cell.outputs = cell.outputs, []
    for output in outputs:
        if any(kind.startswith("image/") for kind in output.get("data", {})):
            if "mystnb" in cell.metadata:
                yield (cell := nbformat.v4.new_code_cell(metadata={"tags": ["remove-input"]}))
            cell.metadata["mystnb"] = {"image": {"alt": output.data["text/plain"]}}
        cell.outputs.append(output)


def offer(lesson: lessons.Lesson) -> str:
    file = f"/{LEARNER_EDITIONS}/{lesson.path.name}"
    where = "[the track's environment](/docs/tracks.md)"
    where = where if lesson.track else "[a hosted service](/docs/hosted.md)"
    return (
        f"{{download}}`Download this lesson <{file}>` with its answers blank, to run on {where}.\n"
    )


def contents() -> str:
    sections = {part: [each.path for each in chosen] for part, chosen in lessons.parts().items()}
    sections["Manual"] = sorted(ROOT.glob("docs/*.md"))
    text = ""
    for caption, pages in sections.items():
        names = "".join(f"{page.relative_to(ROOT).as_posix()}\n" for page in pages)
        text += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{names}```\n"
    return text


def build(destination: Path) -> int:
    with tempfile.TemporaryDirectory(prefix="tensortrail-") as scratch:
        pages = Path(scratch, "pages")
        for folder in ("docs", "classroom"):
            shutil.copytree(ROOT / folder, pages / folder)
        (pages / LEARNER_EDITIONS).mkdir()
        for lesson in lessons.every():
            page = pages / lesson.path.relative_to(ROOT)
            page.parent.mkdir(parents=True, exist_ok=True)
            nbformat.write(for_reading(lesson), page)
            (pages / LEARNER_EDITIONS / lesson.path.name).write_bytes(edition.for_learner(lesson))
        home = (ROOT / "README.md").read_text(encoding="utf-8") + contents()
        (pages / "index.md").write_text(home, encoding="utf-8")
        # -W: a broken link is a failure.
        options = ["-q", "-W", "--keep-going", "-c", str(HERE), "-d", f"{scratch}/trees"]
        status = int(build_main([*options, str(pages), f"{scratch}/site"]))
        if status == 0:
            Path(scratch, "site/_static/known_errors.js").write_text(known_errors.as_script())
            shutil.copytree(f"{scratch}/site", destination, dirs_exist_ok=True)
            print(f"Open {destination / 'index.html'}")
        return status


if __name__ == "__main__":
    sys.exit(build(Path(sys.argv[1])))
