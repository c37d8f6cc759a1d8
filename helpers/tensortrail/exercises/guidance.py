"""hint() and solution()."""

import collections
import textwrap

from ..draw import markdown
from . import answers, spec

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
    cell, _ = answers.cells_by_id(listing.lesson.read())[listing.id]
    language = "cpp" if cell.source.startswith("%%cpp") else "python"
    reasoning = textwrap.dedent(listing.exercise.reasoning).strip()
    code = markdown.fenced(answers.solved(cell.source), language)
    markdown.show(f"**Solution to {listing.id}**\n\n{code}\n\n{reasoning}")
