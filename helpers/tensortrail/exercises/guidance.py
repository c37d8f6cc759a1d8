"""hint() and solution()."""

import collections
import textwrap

from ..course import answers
from ..draw import markdown
from . import spec

_hints_given: collections.Counter[str] = collections.Counter()


def hint(exercise_id: str) -> None:
    """Show one more of the exercise's hints each time, below those already given."""
    listing = spec.find(exercise_id)
    hints = listing.exercise.hints
    _hints_given[listing.id] += 1
    shown = hints[: _hints_given[listing.id]]
    lines = [f"**Hint {number} of {len(hints)}.** {text}" for number, text in enumerate(shown, 1)]
    if len(shown) < len(hints):
        lines.append("*Run this again for the next hint.*")
    else:
        lines.append(f'*That is the last hint.* `solution("{listing.id}")` *has the answer.*')
    markdown.show("\n\n".join(lines))


def solution(exercise_id: str) -> None:
    """Show the exercise's solution, from the solved notebook, and the reasoning behind it."""
    listing = spec.find(exercise_id)
    markdown.show(f"**Solution to {listing.id}**\n\n{explained(listing)}")


def explained(listing: spec.Listing) -> str:
    """The solution as Markdown, with any right answers of another design."""
    exercise, sources = listing.exercise, [textwrap.dedent(listing.exercise.retired).strip()]
    if not exercise.retired:
        cells, _ = answers.cells_by_id(listing.lesson.read())[listing.id]
        sources = [cell.source for cell in cells]
    solved = [answers.solved(source) for source in sources]
    parts = [*map(_fenced, solved), textwrap.dedent(exercise.reasoning).strip()]
    for code in exercise.also_right:
        other = [cell for cell in answers.answered(sources, code) if cell not in solved]
        parts += ["**Another right answer**", *map(_fenced, other)]
    return "\n\n".join(parts)


def _fenced(cell: str) -> str:
    return markdown.fenced(cell, answers.language(cell))
