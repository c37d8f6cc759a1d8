"""Read a cell's C++ just far enough to know how to build it."""

import re
from collections.abc import Sequence

FILE_NAME = "cell.cpp"
FIRST_LINE = 2  # the editor counts the %%cpp line as line 1

_NOT_CODE = re.compile(
    r"""//(?:\\\n|[^\n])*                                # a line comment
      | /\*.*?\*/                                        # a block comment
      | \b(?:u8|[uUL])?R"([^\s()\\]{0,16})\(.*?\)\1"     # a raw string
      | "(?:\\.|[^"\\\n])*"                              # a string
      | (?P<number>\b\d[\w'.]*)                          # 1'000 opens no character literal
      | '(?:\\.|[^'\\\n])*'                              # a character
    """,
    re.DOTALL | re.VERBOSE,
)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w+)(?:\\\n|[^\n])*", re.MULTILINE)
_HEADER_NAME = re.compile(r'(?:#\s*include|__has_include\s*\()\s*[<"]([^>"\n]+)[>"]')
_SYSTEM_INCLUDE = re.compile(r"\s*#\s*include\s*<([^>\n]+)>")
_STANDARD_HEADER = re.compile(
    r"[a-z_]+|(assert|ctype|errno|float|inttypes|limits|math|signal|std\w+|string|time|unistd)\.h"
)


def header_names(text: str) -> list[str]:
    """Every header that the text includes or asks about."""
    return _HEADER_NAME.findall(text)


def is_standard(header: str) -> bool:
    return bool(_STANDARD_HEADER.fullmatch(header))


def includes_only_standard_headers(text: str, also: Sequence[str] = ()) -> bool:
    lines = [found[0] for found in _DIRECTIVE.finditer(_code_only(text)) if found[1] == "include"]
    names = [_SYSTEM_INCLUDE.match(line) for line in lines]
    return all(named and (is_standard(named[1]) or named[1] in also) for named in names)


def leading_headers(text: str) -> list[str]:
    """The standard, torch and SYCL headers included before anything that could alter them."""
    headers = []
    for line in _code_only(text).splitlines():
        if not line.strip() or line.startswith("#line"):
            continue
        named = _SYSTEM_INCLUDE.match(line)
        if not named or not (is_standard(named[1]) or re.match("(torch|ATen|c10|sycl)/", named[1])):
            break
        headers.append(named[1])
    return headers


def has_main(cell: str) -> bool:
    code = _code_only(cell)
    if re.search(r"^\s*#\s*define\b.*\bmain\b", code, re.MULTILINE):
        return True
    # Counting braces would misread #if branches, and a program whose braces are the error.
    return bool(re.search(r"\b(?:int|auto|void|signed|int32_t)\s*\(?\s*\bmain\s*\)?\s*\(", code))


def names_torch(cell: str) -> bool:
    return bool(re.search(r"\b(torch|at|c10)\s*(::|;)|\bTORCH_", _code_only(cell)))


def whole(cell: str) -> str:
    """The cell as a file whose diagnostics carry the editor's line numbers."""
    return f"{_at_line(FIRST_LINE)}{cell}\n"


def wrap_in_main(
    cell: str, headers: Sequence[str], before: Sequence[str] = (), after: Sequence[str] = ()
) -> str:
    """Give bare statements a `main`, with the cell's own #include lines moved above it."""
    directives, statements = _lift_includes(cell)
    option_line = _at_line(1)  # where a faulty --in or --out is reported
    return "".join(
        [
            *(f"#include <{header}>\n" for header in headers),
            whole(directives),
            option_line,
            "int main([[maybe_unused]] int argc, [[maybe_unused]] char** argv) { {\n",
            *(f"{option_line}{line}\n" for line in before),
            whole(statements.rstrip()),
            *(f"{option_line}{line}\n" for line in after),
            _at_line(FIRST_LINE + statements.rstrip().count("\n")),
            "} }\n",
        ]
    )


def without_line_marks(text: str) -> str:
    """Source for a person to keep, whose errors should name its own lines."""
    return re.sub(rf'^#line \d+ "{re.escape(FILE_NAME)}"\n', "", text, flags=re.MULTILINE)


def _lift_includes(cell: str) -> tuple[str, str]:
    """Split off the directives up to the last #include, keeping each on its own line."""
    directives = list(_DIRECTIVE.finditer(_code_only(cell)))
    last = max((i for i, found in enumerate(directives) if found[1] == "include"), default=-1)
    head, body, depth = list(_blank(cell)), list(cell), 0
    for i, found in enumerate(directives):
        if i > last and depth == 0:
            break
        depth += found[1].startswith("if") - (found[1] == "endif")
        # Stop at the directive's last token: a comment after it may run on for lines.
        span = slice(found.start(), found.start() + len(found[0].rstrip()))
        if found[1] != "pragma":
            head[span] = cell[span]
        if found[1] == "include":
            body[span] = _blank(cell[span])
    return re.sub(r"(?m)^ +$", "", "".join(head)).rstrip(), "".join(body)


def _code_only(text: str) -> str:
    """The text with comments and the insides of literals blanked, and nothing moved."""

    def hide(found: re.Match[str]) -> str:
        if found["number"]:
            return found[0]
        return _blank(found[0]) if found[0][0] == "/" else f'"{_blank(found[0][1:-1])}"'

    return _NOT_CODE.sub(hide, text)


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def _at_line(number: int) -> str:
    return f'#line {number} "{FILE_NAME}"\n'
