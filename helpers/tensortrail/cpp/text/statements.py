"""Make a whole program of a cell of bare statements.

The cell is written twice, above main and in it, each time with the other part blanked. So
everything keeps its line and column, and stands among the same directives.
"""

import re
from collections.abc import Sequence

from . import moving, pieces, source
from .pieces import Piece, Place

Directives = list[re.Match[str]]

DISPLAY_HEADER = "tensortrail/display.h"

_MAIN = "int main([[maybe_unused]] int argc, [[maybe_unused]] char** argv) { {"
_LOOP_PRAGMA = re.compile(r"\s*#\s*pragma\s+(omp|(GCC\s+|no)?(unroll|ivdep)|simd|clang\s+loop)\b")
_REPEATABLE_PRAGMA = re.compile(r"\s*#\s*pragma\s+(pack|once|message|\w+\s+diagnostic)\b")
_REST_OF_LINE = re.compile(r"(?:[ \t]|/\*.*?\*/|//[^\n]*)*\n", re.DOTALL)
_HEADERS_MAY_DEFINE = re.compile(r"\b(?!defined|_OPENMP|__[A-Z\d_]+__)[A-Za-z_]")


def wrap_in_main(
    cell: str, headers: Sequence[str], before: Sequence[str] = (), after: Sequence[str] = ()
) -> str:
    """Give the cell a `main`. If that could change its meaning, the text does not compile."""
    found = pieces.read(cell)
    plan = moving.plan(cell, found, "int argc, argv;" + "".join(before))
    head, body = _divided(plan, found)
    shows = bool(found) and found[-1].is_shown and bool(body[found[-1].start].strip())
    # The compiler reports it, so that the editor can still complete in the cell.
    refusal = "".join(
        f'{source.at_line(source.line_of(cell, position))}#pragma GCC error "{message}"\n'
        for position, message in plan.objections[:1]
    )
    is_sound = all(piece.is_sound for piece in found)  # or a syntax error is the better report
    option_line = source.at_line(1)  # where a faulty --in or --out is reported
    start = [source.including(headers), refusal if is_sound else "", head]
    if found and found[-1].place == Place.ABOVE and found[-1].is_open:
        return "".join([*start, refusal])  # main would be taken for a part of it
    start += [f"#include <{DISPLAY_HEADER}>\n"] if shows else []
    opening = "".join(f"{option_line}{line}\n" for line in [_MAIN, *before])
    closing = "".join(f"{option_line}{line}\n" for line in after)
    own = source.whole((_displayed(body, found[-1]) if shows else "".join(body)).rstrip())
    end = source.at_line(source.line_of(cell, len(cell.rstrip()))) + "} }\n"
    return "".join([*start, opening, own, closing, end, "" if is_sound else refusal])


def _divided(plan: moving.Plan, found: list[Piece]) -> tuple[str, list[str]]:
    """The part above main, and what stands in main for each of the cell's characters."""
    cell = plan.cell
    # The compiler counts columns in bytes.
    blanks = [x if x == "\n" else " " * len(x.encode(errors="replace")) for x in cell]
    head, body = list(blanks), list(cell)

    def put(start: int, end: int, above: bool, inside: bool) -> None:
        head[start:end] = cell[start:end] if above else blanks[start:end]
        body[start:end] = cell[start:end] if inside else blanks[start:end]

    moved = {piece.start for piece in plan.moved if piece.end > piece.start}
    for piece, gap in zip(found, [0, *(piece.end for piece in found)], strict=False):
        if piece.start in moved and piece.leaves:
            name = piece.start + source.find_word(piece.code, piece.leaves)
            put(piece.start, piece.end, True, False)
            put(name, name + len(piece.leaves), True, True)
            head[piece.end - 1] += ";"
        elif piece.start in moved:  # with the comments above it, but not those of the line before
            comments = _REST_OF_LINE.match(cell, gap, piece.start)
            put(gap and (comments.end() if comments else piece.start), piece.end, True, False)
    free = []
    for directive in source.directives(cell):
        owner = _owner(cell, directive, found)
        goes = owner is not None and owner.start in moved
        put(*_span(directive), goes, not goes)
        if owner is None:
            free.append(directive)
    above, repeated = _above_main(plan, free)
    for directive in above:
        put(*_span(directive), True, directive in repeated and directive[1] != "include")
    _check_repeated(plan, repeated)
    save, restore = _state_kept(repeated)
    if save:
        start = repeated[0].start()
        head[start] = f"{save}{source.at_line(source.line_of(cell, start))}{head[start]}"
    return source.whole(re.sub(r"(?m)^ +$", "", "".join(head)).rstrip()) + restore, body


def _span(directive: re.Match[str]) -> tuple[int, int]:
    """Up to its last token: a comment after that may run on for lines."""
    return directive.start(), directive.start() + len(directive[0].rstrip())


def _owner(cell: str, directive: re.Match[str], found: list[Piece]) -> Piece | None:
    """The piece that a directive is part of. The others change the state of the whole file."""
    piece = next((piece for piece in found if piece.end > directive.start()), None)
    if piece and piece.start < directive.start():
        is_own = directive[1] == "pragma" and not _REPEATABLE_PRAGMA.match(directive[0])
        return piece if is_own or re.match(r'\s*#\s*include\s*"', directive[0]) else None
    return piece if _LOOP_PRAGMA.match(directive[0]) else None


def _above_main(plan: moving.Plan, directives: Directives) -> tuple[Directives, Directives]:
    """The directives that the moved pieces need, and those of them that main needs again."""
    includes = [x.end() for x in directives if x[1] == "include"]
    last = max([0, *includes, *(piece.end for piece in plan.moved)])
    packs = [x.start() for x in directives if _REPEATABLE_PRAGMA.match(x[0])]
    first = min([len(plan.cell), *packs, *(piece.start for piece in plan.staying)])
    above: Directives = []
    settled = 0
    for directive in directives:
        if directive.start() >= last and not _depth(above, directive.start()):
            break
        above.append(directive)
        if directive.start() < first and not _depth(above, directive.end()):
            settled = len(above)
    return above, above[settled:]


def _depth(directives: Directives, position: int) -> int:
    kinds = [directive[1] for directive in directives if directive.start() < position]
    return sum(kind.startswith("if") - (kind == "endif") for kind in kinds)


def _state_kept(repeated: Directives) -> tuple[str, str]:
    """The lines around those directives above main, so that they find the same state again."""
    macros = sorted({re.findall(r"\w+", directive[0])[1] for directive in _macros(repeated)})
    pairs = [(f'push_macro("{name}")', f'pop_macro("{name}")') for name in macros]
    if any(re.match(r"\s*#\s*pragma\s+pack", directive[0]) for directive in repeated):
        pairs.append(("pack(push, statements)", "pack(pop, statements)"))
    return "".join(f"#pragma {x}\n" for x, _ in pairs), "".join(f"#pragma {x}\n" for _, x in pairs)


def _macros(directives: Directives) -> Directives:
    return [x for x in directives if re.match(r"\s*#\s*(define|undef)\s+\w", x[0])]


def _check_repeated(plan: moving.Plan, repeated: Directives) -> None:
    """No other pragma can be undone, and nor can the macros of a header, which an #if may test."""
    culprits = [x for x in repeated if x[1] == "pragma" and not _REPEATABLE_PRAGMA.match(x[0])]
    tests = [x[0].partition(x[1])[2] for x in repeated if x[1].startswith(("if", "elif"))]
    places = [*(piece.start for piece in plan.staying), *(x.start() for x in _macros(repeated))]
    if any(_depth(repeated, place) for place in places) and any(
        _HEADERS_MAY_DEFINE.search(re.sub(r"__has_\w+\s*\(.*?\)", "", x)) for x in tests
    ):
        culprits += [directive for directive in repeated if directive[1] == "include"]
    for directive in culprits:
        remedy = "Move it to the top of the cell, inside an #if of its own if it needs one."
        plan.object_to(directive.start(), "where it could change the lines before it", remedy)


def _displayed(body: list[str], piece: Piece) -> str:
    """A comma binds less than anything, so the expression needs no parentheses, and may be void."""
    before, expression = "".join(body[: piece.start]), "".join(body[piece.start : piece.end])
    indent = " " * len(before.rpartition("\n")[2].encode(errors="replace"))
    mark = source.at_line(source.line_of(before, len(before)))
    shown = f"{mark}tensortrail::Display(),\n{mark}{indent}{expression};"
    return f"{before.rstrip(' ')}\n{shown}{''.join(body[piece.end :])}"
