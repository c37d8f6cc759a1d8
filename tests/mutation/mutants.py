"""A solution with one small change, which of those to try, and which are known to be harmless."""

import collections
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import edits

from tensortrail.course import answers
from tensortrail.course.cells import BUILD_TAG, by_exercise

EQUIVALENT = Path(__file__).with_name("equivalent")
MOST, MOST_FOR_A_BUILD = 12, 24


@dataclass(frozen=True)
class Mutant:
    name: str  # its line, with the change marked as «old → new»
    kind: str
    line: tuple  # the cell's number and the line's
    cells: tuple


def of_sources(sources, shaders=False):
    """Every mutant of an exercise's answer cells. With `shaders`, their strings hold GLSL."""
    found, seen = [], collections.Counter()
    for number, source in enumerate(sources):
        text = source.encode()
        spans = [
            [len(source[:at].encode()) for at in solution.span("code")]
            for solution in answers.SOLUTION.finditer(source)
        ]
        for start, end, new, kind in sorted(set(edits.of_cell(source, shaders))):
            if not any(first <= start and end <= last for first, last in spans):
                continue
            before, old, after = (x.decode() for x in (text[:start], text[start:end], text[end:]))
            name = _name(before, old, new, after)
            seen[name] += 1
            name += f" ({seen[name]})" if seen[name] > 1 else ""
            cells = [*sources[:number], before + new + after, *sources[number + 1 :]]
            line = number, before.count("\n")
            found.append(Mutant(name, kind, line, tuple(map(answers.solved, cells))))
    return found


def _name(before, old, new, after):
    rest = re.sub(r"\s+(//|#|!) .*", "", after.partition("\n")[0])
    marked = "{}«{} → {}»{}".format(before.rpartition("\n")[2], old, new, rest)
    return " ".join(marked.split())


def of_lesson(lesson):
    """Each exercise's mutants, and how many of them the usual sweep tries."""
    found = {}
    for id, (cells, _) in by_exercise(lesson.read()).items():
        most = MOST_FOR_A_BUILD if BUILD_TAG in cells[0].metadata.tags else MOST
        found[id] = of_sources([cell.source for cell in cells], lesson.track == "kompute"), most
    return found


def sample(mutants, most):
    """Some of them, spread over the lines and the kinds. It depends only on their own text."""
    left = sorted(mutants, key=lambda mutant: hashlib.sha256(mutant.name.encode()).digest())
    chosen, taken = [], collections.Counter()
    while left and len(chosen) < most:
        chosen.append(best := min(left, key=lambda x: 2 * taken[x.line] + taken[x.kind]))
        left.remove(best)
        taken.update([best.line, best.kind])
    return chosen


def file_of(lesson):
    return EQUIVALENT / f"{lesson.id.replace('/', '-')}.txt"


def equivalents(lesson):
    """The reason for each listed (exercise, mutant)."""
    file, listed, id, name = file_of(lesson), {}, "", ""
    for line in file.read_text("utf-8").splitlines() if file.exists() else []:
        if line.startswith(" "):
            listed[id, name] = line.strip()
        elif "«" in line:
            listed[id, name := line.strip()] = ""
        elif line:
            id = line.strip("[]")
    return listed
