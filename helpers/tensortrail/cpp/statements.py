"""Make a whole program of a cell of bare statements."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from . import source
from .source import blank

DISPLAY_HEADER = "tensortrail/display.h"

_CONTROL = re.compile(r"(if|else|for|while|do|switch|try|catch|return|throw|break|continue)\b")
_NAMESPACE = re.compile(r'(inline\s+)?namespace\b|extern\s*"|(STABLE_)?TORCH_LIBRARY')
_TEMPLATE = re.compile(r"template\s*<(?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*>")
_TYPE = r"(?:\[\[.*?\]\]\s*)?[\w:]+(?:\s*<.*>)?(?:::\w+)*[\s*&]+"
_FUNCTION = re.compile(
    rf"(?:(?:{_TYPE})+(?:[\w:<>]+|[\w:]*operator\b.*?)|\w+::~?\w+)\s*\(.*\)"
    r"\s*(?:const\b|noexcept\b|&|->.*|requires\b.*|:.*|\s)*",
    re.DOTALL,
)
_VARIABLE = re.compile(r"[\w:]+(<.*>)?(::\w+)*(\s+[\w\[]|[\s*&]+\w+\s*=(?!=))", re.DOTALL)
_NOT_A_TYPE = re.compile(r"(not|new|sizeof|\w+\s+(and|or))\b")
_TYPE_OR_CONSTANT = re.compile(
    r"(struct|class|union|enum)\b[^=]*?(\{.*\})?\s*;"
    r"|(using|typedef|(static\s+|inline\s+)?constexpr|TORCH_MODULE)\b.*",
    re.DOTALL,
)


@dataclass(frozen=True)
class _Piece:
    """A statement or a definition, with the comments above it."""

    start: int
    code_start: int
    end: int
    code: str
    needs_outside: bool = False  # C++ does not allow it in a function
    unfinished: bool = False


def wrap_in_main(
    cell: str, headers: Sequence[str], before: Sequence[str] = (), after: Sequence[str] = ()
) -> str:
    """Give the cell a `main`. Whatever moves above it keeps its own line and column."""
    pieces = list(_pieces(cell))
    head, body = _lift(cell, _to_lift(pieces))
    shows = bool(pieces) and _is_expression(pieces[-1])
    if shows:
        body = _displayed(body, pieces[-1])
    option_line = source.at_line(1)  # where a faulty --in or --out is reported
    return "".join(
        [
            *(f"#include <{header}>\n" for header in headers),
            source.whole(head),
            f"#include <{DISPLAY_HEADER}>\n" * shows,
            option_line,
            "int main([[maybe_unused]] int argc, [[maybe_unused]] char** argv) { {\n",
            *(f"{option_line}{line}\n" for line in before),
            source.whole(body.rstrip()),
            *(f"{option_line}{line}\n" for line in after),
            source.at_line(source.FIRST_LINE + cell.rstrip().count("\n")),
            "} }\n",
        ]
    )


def is_above_main(cell: str, number: int) -> bool:
    """Whether that line of the cell is one that moves."""
    head = _lift(cell, _to_lift(list(_pieces(cell))))[0].split("\n")
    return any(head[number - source.FIRST_LINE :][:1])


def _pieces(cell: str) -> Iterator[_Piece]:
    code = source.DIRECTIVE.sub(lambda found: blank(found[0]), source.code_only(cell))

    def piece(end: int, **facts: bool) -> _Piece:
        text = code[start:end].strip()
        first = code.index(text, start)
        # A comment on the line of the piece before belongs to that one.
        own_line = code.find("\n", start, first) + 1 if start else 0
        return _Piece(own_line or start, first, first + len(text), text, **facts)

    start, depth, ends_at_brace, outside = 0, 0, False, False
    for found in re.finditer(r"[(){}\[\];]", code):
        if found[0] == "{" and depth == 0:
            opening = code[start : found.start()].strip()
            outside = _defines_function_or_namespace(opening)
            ends_at_brace = outside or not opening or bool(_CONTROL.match(opening))
        depth += (found[0] in "({[") - (found[0] in ")}]")
        if depth == 0 and (found[0] == ";" or (found[0] == "}" and ends_at_brace)):
            is_template = bool(_TEMPLATE.match(code[start:].lstrip()))
            yield piece(found.end(), needs_outside=outside or is_template)
            start, ends_at_brace, outside = found.end(), False, False
    if code[start:].strip() and depth == 0:
        yield piece(len(code), unfinished=True)


def _defines_function_or_namespace(opening: str) -> bool:
    """Whether `opening`, and then a brace, starts one."""
    plain = _TEMPLATE.sub("", opening).strip()
    if _CONTROL.match(plain) or re.match(r"(struct|class)\s+\w+\s*(final\s*)?:", plain):
        return False
    if re.search(r"\)\s*:.*[\w>]$", plain, re.DOTALL):  # the brace is a member's initialiser
        return False
    return bool(_NAMESPACE.match(plain) or _FUNCTION.fullmatch(plain))


def _to_lift(pieces: list[_Piece]) -> list[_Piece]:
    """Types and constants are legal in `main`, so they move only if something may need them."""
    types = [piece for piece in pieces if _TYPE_OR_CONSTANT.fullmatch(piece.code)]
    outside = [piece for piece in pieces if piece.needs_outside]
    outside += [piece for piece in types if re.search(r"\btemplate\s*<|\bfriend\b", piece.code)]
    if not outside:
        return []
    names = {found[1] for piece in outside if (found := re.search(r"(\w+)\s*\(", piece.code))}
    declarations = [
        piece
        for piece in pieces
        if (found := re.match(rf"(?:{_TYPE})+(\w+)\s*\(", piece.code))
        and found[1] in names
        and not _CONTROL.match(piece.code)
    ]
    last = max(piece.end for piece in outside)
    return [*outside, *(piece for piece in [*types, *declarations] if piece.end < last)]


def _lift(cell: str, pieces: list[_Piece]) -> tuple[str, str]:
    """Split off those pieces, the #include lines, and a copy of the directives before them."""
    head, body, depth = list(blank(cell)), list(cell), 0
    for piece in pieces:
        span = slice(piece.start, piece.end)
        head[span], body[span] = cell[span], blank(cell[span])
    directives = list(source.DIRECTIVE.finditer(source.code_only(cell)))
    ends = [found.end() for found in directives if found[1] == "include"]
    last = max([0, *ends, *(piece.end for piece in pieces)])
    for found in directives:
        if found.start() >= last and depth == 0:
            break
        depth += found[1].startswith("if") - (found[1] == "endif")
        # Stop at the directive's last token: a comment after it may run on for lines.
        span = slice(found.start(), found.start() + len(found[0].rstrip()))
        if found[1] != "pragma":
            head[span] = cell[span]
            body[span] = blank(cell[span]) if found[1] == "include" else cell[span]
    return _trimmed(head).rstrip(), "".join(body)


def _trimmed(characters: list[str]) -> str:
    return re.sub(r"(?m)^ +$", "", "".join(characters))


def _is_expression(piece: _Piece) -> bool:
    declares = _VARIABLE.match(piece.code) and not _NOT_A_TYPE.match(piece.code)
    return piece.unfinished and not declares and not _CONTROL.match(piece.code)


def _displayed(body: str, piece: _Piece) -> str:
    """A comma binds less than anything, so the expression needs no parentheses, and may be void."""
    line = source.FIRST_LINE + body.count("\n", 0, piece.code_start)
    column = piece.code_start - (body.rfind("\n", 0, piece.code_start) + 1)
    mark = source.at_line(line)
    return (
        f"{body[: piece.code_start].rstrip(' ')}\n{mark}tensortrail::Display(),\n{mark}"
        f"{' ' * column}{body[piece.code_start : piece.end]};{body[piece.end :]}"
    )
