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
DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w+)(?:\\\n|[^\n])*", re.MULTILINE)
_FENCE = re.compile(r"^[ \t]*```[\w+]*[ \t]*$", re.MULTILINE)
_ODD_SPACES = dict.fromkeys("\u00a0\u2002\u2003\u2007\u2009\u202f\u3000", " ")
_ODD_SPACES |= dict.fromkeys("\u200b\u2060\ufeff", "")
_HEADER_NAME = re.compile(r'(?:#\s*include|__has_include\s*\()\s*[<"]([^>"\n]+)[>"]')
_SYSTEM_INCLUDE = re.compile(r"\s*#\s*include\s*<([^>\n]+)>")
_STANDARD_HEADER = re.compile(
    r"[a-z_]+|(assert|ctype|errno|float|inttypes|limits|math|signal|std\w+|string|time|unistd)\.h"
)


def header_names(text: str) -> list[str]:
    """Every header that the text includes or asks about."""
    return _HEADER_NAME.findall(text)


def directives(text: str) -> list[re.Match[str]]:
    """Group 1 of each is its kind, such as `include`."""
    return list(DIRECTIVE.finditer(code_only(text)))


def is_standard(header: str) -> bool:
    return bool(_STANDARD_HEADER.fullmatch(header))


def includes_only_standard_headers(text: str, also: Sequence[str] = ()) -> bool:
    names = [_SYSTEM_INCLUDE.match(x[0]) for x in directives(text) if x[1] == "include"]
    return all(named and (is_standard(named[1]) or named[1] in also) for named in names)


def has_main(cell: str) -> bool:
    code = code_only(cell)
    if re.search(r"^\s*#\s*define\b.*\bmain\b", code, re.MULTILINE):
        return True
    # Counting braces would misread #if branches, and a program whose braces are the error.
    return bool(re.search(r"\b(?:int|auto|void|signed|int32_t)\s*\(?\s*\bmain\s*\)?\s*\(", code))


def names_torch(cell: str) -> bool:
    return bool(re.search(r"\b(torch|at|c10)\s*(::|;)|\bTORCH_", code_only(cell)))


def whole(cell: str) -> str:
    """The cell as a file whose diagnostics carry the editor's line numbers."""
    return f"{at_line(FIRST_LINE)}{cell}\n"


def including(headers: Sequence[str]) -> str:
    return "".join(f"#include <{header}>\n" for header in headers)


def unpasted(cell: str) -> str:
    """The cell without what pasting brings: a Markdown fence, and odd spaces in its code."""
    code = code_only(cell)
    plain = "".join(_ODD_SPACES.get(seen, char) for char, seen in zip(cell, code, strict=True))
    return _FENCE.sub("", plain) if "```" in code else plain


def line_of(cell: str, position: int) -> int:
    return FIRST_LINE + cell.count("\n", 0, position)


def find_word(code: str, word: str) -> int:
    """Where it first stands, or 0."""
    return found.start() if (found := re.search(rf"\b{re.escape(word)}\b", code)) else 0


def words(code: str) -> set[str]:
    return set(re.findall(r"\w+", code))


def without_line_marks(text: str) -> str:
    """Source for a person to keep, whose errors should name its own lines."""
    text = re.sub(rf'^#line \d+ "{re.escape(FILE_NAME)}"\n', "", text, flags=re.MULTILINE)
    # Lines that moved above main() have left gaps.
    gaps = re.compile(rf"{_NOT_CODE.pattern}|(?P<gap>[ ]*\n(?:[ ]*\n){{2,}})", _NOT_CODE.flags)
    return gaps.sub(lambda found: "\n\n" if found["gap"] else found[0], text)


def code_only(text: str) -> str:
    """The text with comments and the insides of literals blanked, and nothing moved."""

    def hide(found: re.Match[str]) -> str:
        if found["number"]:
            return found[0]
        return blank(found[0]) if found[0][0] == "/" else f'"{blank(found[0][1:-1])}"'

    return _NOT_CODE.sub(hide, text)


def blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def at_line(number: int) -> str:
    return f'#line {number} "{FILE_NAME}"\n'
