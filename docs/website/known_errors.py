"""The rows of docs/errors.md, for static/search.js, each with the place that shows its message."""

import json
import re
from pathlib import Path

from docutils.nodes import make_id  # type: ignore[import-untyped, unused-ignore]

from tensortrail.course.lessons import Lesson

ROOT = Path(__file__).resolve().parents[2]
ROW = re.compile(r"^\| `(.*?)` \| (.*) \| \[.*\]\(\.\./(.*)\.ipynb\) \|$", re.MULTILINE)


def section_showing(message: str, lesson: Lesson) -> str:
    heading = ""
    for cell in json.loads(lesson.path.read_bytes())["cells"]:
        if cell["cell_type"] == "markdown":
            heading = [heading, *re.findall(r"^##+ (.*)", "".join(cell["source"]), re.M)][-1]
        elif any(message in "".join(output.get("text", "")) for output in cell["outputs"]):
            break
    return f"#{make_id(heading)}" if heading else ""


def as_script() -> str:
    entries = []
    for message, meaning, page in ROW.findall((ROOT / "docs/errors.md").read_text("utf-8")):
        lesson = Lesson(ROOT / f"{page}.ipynb")
        place = {"page": page, "title": lesson.title, "anchor": section_showing(message, lesson)}
        entries.append({"message": message, "meaning": meaning.replace("`", ""), **place})
    return f"const KNOWN_ERRORS = {json.dumps(entries)};\n"
