"""Make docs/errors.md, and what static/search.js matches, from the helper's table of remedies.

Run this file to write the page.
"""

import json
import re
from pathlib import Path

from tensortrail.course import lessons
from tensortrail.cpp.explaining import remedies

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs/errors.md"
COMMAND = "./lab run python docs/website/known_errors.py"
OPENING = f"""\
# From an error to its lesson

Search this page for a few words of your message. Compilers' words are clang's; GCC's are similar.
Errors in setting up a GPU are in [Devices](devices.md#when-a-gpu-does-not-work).

A failed C++ cell or `run()` prints the remedy by itself, where there is one. After "See" comes a
lesson on the subject. Any other lesson shows the very words, as `tests/lessons/test_reference.py`
checks.

This page is made from `helpers/tensortrail/cpp/explaining/advice/remedies.ini`. To change it, edit
that table and run `{COMMAND}`.
"""
HEADINGS = {
    "building": "While building",
    "loading": "While loading",
    "running": "While running",
    "crashing": "From the sanitizer, or a crash",
}
TRACKS = {"sycl": "SYCL", "ipex": "IPEX", "itex": "ITEX"}
LESSONS = {lesson.id: lesson for lesson in lessons.every()}
ROWS = list(remedies.table("remedies").values())


def remedy_of(row: remedies.Row) -> str:
    """As it is for the row's own words, or nothing if it depends on more than those."""
    for pattern, remedy in remedies.patterns(row):
        if found := re.search(pattern, row["words"]):
            return found.expand(remedy)
    has_gap = re.search(r"\\\d|NAME", row["remedy"]) and not row["code"]
    return "" if has_gap else row["remedy"]


def advice(row: remedies.Row, remedy: str) -> str:
    meaning = f"{row['meaning']}." if "meaning" in row else ""
    return " ".join(f"{meaning} {remedy}".split())


def as_page() -> str:
    text = OPENING
    for stage, heading in HEADINGS.items():
        text += f"\n## {heading}\n\n"
        text += (
            "| The message says | What it means, and what to do | Lesson |\n| --- | --- | --- |\n"
        )
        for row in ROWS:
            if row["stage"] == stage:
                words = advice(row, remedy_of(row)).replace("|", r"\|")
                text += f"| `{row['words']}` | {words} | {link(row)} |\n"
    return text


def link(row: remedies.Row) -> str:
    lesson = LESSONS[row["lesson"]]
    name = f"{TRACKS.get(lesson.track, lesson.track.title())} {lesson.number}".strip()
    start = "" if "shown" in row else "See "
    return f"{start}[{name}](../{lesson.path.relative_to(ROOT).as_posix()})"


def section_showing(words: str, lesson: lessons.Lesson) -> str:
    # Only the website's environment has it.
    from docutils.nodes import make_id  # type: ignore[import-untyped, unused-ignore]

    heading = ""
    for cell in lesson.saved()["cells"]:
        if cell["cell_type"] == "markdown":
            heading = [heading, *re.findall(r"^##+ (.*)", "".join(cell["source"]), re.M)][-1]
        elif any(words in "".join(output.get("text", "")) for output in cell["outputs"]):
            break
    return f"#{make_id(heading)}" if heading else ""


def as_script() -> str:
    entries = []
    for row in ROWS:
        lesson = LESSONS[row["lesson"]]
        entries.append(
            {
                "words": row["words"],
                "advice": advice(row, remedy_of(row)),
                "patterns": [(x, advice(row, remedy)) for x, remedy in remedies.patterns(row)],
                "page": lesson.path.relative_to(ROOT).with_suffix("").as_posix(),
                "title": lesson.title,
                "anchor": section_showing(row["words"], lesson) if "shown" in row else "",
            }
        )
    return f"const KNOWN_ERRORS = {json.dumps(entries)};\n"


if __name__ == "__main__":
    PAGE.write_text(as_page(), encoding="utf-8")
