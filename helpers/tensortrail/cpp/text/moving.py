"""Choose what moves above main, and object wherever a move could change the cell's meaning."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from . import pieces, source
from .names import Names
from .pieces import Piece, Place

_DEFINE = re.compile(r"\s*#\s*define\s+(\w+)(\([^)]*\))?(.*)", re.DOTALL)


@dataclass
class Plan:
    cell: str
    moved: list[Piece] = field(default_factory=list)
    staying: list[Piece] = field(default_factory=list)
    objections: list[tuple[int, str]] = field(default_factory=list)  # each at a place in the cell

    def line(self, piece: Piece) -> int:
        """An --in variable is declared by the option line."""
        return source.line_of(self.cell, piece.start) if piece.start >= 0 else 1

    def object_to(self, position: int, reason: str, remedy: str) -> None:
        self.objections.append((position, f"this goes above main, {reason}. Remedy: {remedy}"))


def plan(cell: str, found: list[Piece], given: str) -> Plan:
    """`given` declares the variables that main has before the cell's own."""
    result = Plan(cell)
    found = sorted([*_expanded(cell, found), *_own_headers(cell, found)], key=lambda x: x.start)
    outside = [piece for piece in found if piece.place == Place.ABOVE]
    functions = {name for x in outside if x.parameters is not None for name in x.names.declared}
    variables = [replace(piece, start=-1) for piece in pieces.read(given)]
    # Types and constants are legal in main, so they move only if something below may need them.
    stuck: dict[int, Plan] = {}
    for piece in found:
        if piece.parameters is not None and piece.names.declared & functions:  # so no variable
            place = Place.EITHER if piece.place == Place.MAIN else piece.place
            piece = replace(piece, place=place, runs=False)
        may_move = outside and piece.start < outside[-1].start and piece.place == Place.EITHER
        if not (piece.place == Place.ABOVE or may_move):
            result.staying.append(piece)
            continue
        trial = replace(result, objections=[])
        _check_names(trial, piece, variables, stuck)
        _check_order(trial, piece, variables)
        if trial.objections and piece.place != Place.ABOVE and not _opens_names(piece):
            stuck[piece.start] = trial
            result.staying.append(piece)
        else:
            result.objections += trial.objections
            result.moved.append(piece)
    return result


def _expanded(cell: str, found: list[Piece]) -> Iterator[Piece]:
    """Each piece with what the cell's own macros bring into it."""
    macros = [_DEFINE.match(x[0]) for x in source.directives(cell)]
    bodies = [(x[1], x[2] or "", part) for x in macros if x for part in pieces.read(x[3])]
    for piece in found:
        unused = list(bodies)
        while macro := next((x for x in unused if x[0] in piece.names.used), None):
            unused.remove(macro)
            name, parameters, body = macro
            piece.names.used |= body.names.used - piece.names.local - source.words(parameters)
            piece.names.called |= body.names.called
            if re.match(rf"{name}\b", piece.code) and body.names.declared:
                arguments = re.findall(r"\w+", piece.code.partition(")")[0])[1:]
                given = dict(zip(re.findall(r"\w+", parameters), arguments, strict=False))
                piece.names.declared |= {given.get(x, x) for x in body.names.declared}
                piece.names.used -= piece.names.declared
                piece = replace(piece, place=body.place) if body.place != Place.MAIN else piece
        yield piece


def _own_headers(cell: str, found: list[Piece]) -> Iterator[Piece]:
    """What a header declares moves with its #include, and takes up no room in the cell."""
    for directive in source.directives(cell):
        at, named = directive.start(), source.header_names(cell[slice(*directive.span())])
        is_inside = any(piece.start < at < piece.end for piece in found)
        if named and directive[1] == "include" and Path(named[0]).is_file() and not is_inside:
            header = Path(named[0]).read_text("utf-8-sig", "replace")
            macros = {x[1] for y in source.directives(header) if (x := _DEFINE.match(y[0]))}
            for piece in [Piece(0, 0, "", names=Names(macros)), *pieces.read(header)]:
                piece.names.used.clear()
                yield replace(piece, start=at, end=at, place=Place.ABOVE, leaves="")


def _opens_names(piece: Piece) -> bool:
    return bool(re.match(r"using\s+(namespace|enum)\b", piece.code))


def _check_names(plan: Plan, piece: Piece, variables: list[Piece], stuck: dict[int, Plan]) -> None:
    """Above main, a name from inside it would mean something else, such as libc's `time`."""
    start = piece.code.partition("{")[0]
    owners = source.words(" ".join(re.findall(r"\w+(?=(?:<.*>)?::)|namespace.*|\s:\s.*", start)))
    for earlier in plan.moved:  # a member function, a derived class or a reopened namespace
        if earlier.names.declared & owners:
            piece.names.members |= earlier.names.members
    inherited = piece.names.members if owners else set()
    for earlier in [*variables, *plan.staying]:
        if hidden := sorted((piece.names.used - inherited) & earlier.names.declared):
            if earlier.start in stuck:  # the cause, since that is no variable
                plan.objections += stuck[earlier.start].objections
            reason = f"where it cannot see '{hidden[0]}', a variable of line {plan.line(earlier)}"
            remedy = f"Pass {hidden[0]} as an argument, make it constexpr, or use a lambda."
            plan.object_to(piece.start + source.find_word(piece.code, hidden[0]), reason, remedy)


def _check_order(plan: Plan, piece: Piece, variables: list[Piece]) -> None:
    """The statements that stood above the piece will stand below it, and must not notice."""
    signature = piece.names.declared, piece.parameters
    prototypes = [(x.names.declared, x.parameters) for x in plan.moved if "{" not in x.code]
    new = set() if signature in prototypes else piece.names.declared
    namespace = re.match(r"namespace\s+(\w+)", piece.code)
    library = pieces.REGISTRATION.match(piece.code)
    for earlier in [*variables, *plan.staying]:
        text, reason = plan.cell[: earlier.end] if earlier.start >= 0 else "", ""
        if namespace:
            is_known = namespace[1] in source.words(source.code_only(text))
            clashing = piece.names.members & source.words(earlier.code) if is_known else set()
        else:
            clashing = new & (earlier.names.used | earlier.names.declared)
        if _opens_names(piece) and text:  # it may bring a better overload
            local = set().union(*(x.names.declared for x in plan.staying))
            clashing = {x for x in earlier.names.called - local if not x.isupper()}
        if clashing := clashing or {x for x in new if _could_call(plan, earlier, piece, x)}:
            reason = f"where it could change what '{min(clashing)}' means in"
        elif text and library and (library[1] in ("aten", "_") or f'"{library[1]}::' in text):
            reason = "so it would register its kernels before"
        elif re.search(r'_Pragma\s*\(\s*"pack', text):
            reason = "so it would miss the _Pragma at or above"
        elif text and piece.runs:
            reason = "so its variables would get their values before"
        if reason:
            remedy = f"Move it above line {plan.line(earlier)}." if text else "Rename it."
            plan.object_to(piece.start, f"{reason} line {plan.line(earlier)}", remedy)


def _could_call(plan: Plan, statement: Piece, definition: Piece, name: str) -> bool:
    """Whether `name` is an operator that the statement has, on a type that it may have too."""
    symbol = re.fullmatch(r"operator(\W+)", name)
    if not symbol or symbol[1] not in statement.code or statement.start < 0:
        return False
    own, reached = set(), set(statement.names.used)
    for piece in sorted([*plan.moved, *plan.staying], key=lambda x: -x.start):
        own |= piece.names.declared & source.words(" ".join(definition.parameters or ()))
        if piece.start < statement.start and piece.names.declared & reached:
            reached |= piece.names.used | piece.names.declared
    return not own or bool(own & reached)
