"""Read what a source file does before it includes torch's headers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from . import source

# They cannot alter torch's headers, whichever comes first.
_PASSABLE = re.compile(
    r"(torch|ATen|c10|sycl|pybind11|sys|tensortrail)/.*|\w*intrin\.h"
    r"|(Python|omp|pthread|fcntl|dlfcn)\.h"
)
_INERT = re.compile(r"\s*(using\s+namespace\s+[\w:]+\s*;\s*)*")


@dataclass(frozen=True)
class Before:
    macros: frozenset[str]
    has_code: bool


@dataclass
class Preamble:
    headers: dict[str, Before] = field(default_factory=dict)
    obstacle: str = ""  # the line beyond which it cannot be told what a header would mean
    defines_operators: bool = False


def read(text: str, folders: Sequence[str] = ()) -> Preamble:
    """`folders` are searched for headers of the author's own, which are read too."""
    preamble, has_code, depth = Preamble(), False, 0
    macros: set[str] = set()
    for kind, content in _items(text, Path(), [*map(Path, folders)], set()):
        preamble.defines_operators |= "TORCH_LIBRARY" in content
        if preamble.obstacle:
            continue
        if kind == "code":
            has_code |= not _INERT.fullmatch(content)
            depth += content.count("{") - content.count("}")
        elif kind == "header" and (depth == 0 or source.is_standard(content)):
            preamble.headers.setdefault(content, Before(frozenset(macros), has_code))
        elif macro := re.match(r"#\s*(?:define|undef)\s+(\w+)", content):
            macros.add(macro[1])
        elif re.match(r"#\s*(if|el|endif)", content):
            has_code = True  # its condition must not see torch's macros
            depth += bool(re.match(r"#\s*if", content)) - bool(re.match(r"#\s*endif", content))
        elif not re.match(r"#\s*(line|pragma\s+once)\b", content):
            preamble.obstacle = content if kind != "header" else "an #if or a brace"
    return preamble


def _items(
    text: str, here: Path, folders: list[Path], seen: set[Path]
) -> Iterator[tuple[str, str]]:
    """The code, directives and well-known headers in order, with one's own headers opened out."""
    code, position = source.code_only(text), 0
    directives = source.directives(text)
    guard = re.match(r"\s*#\s*ifndef\s+(\w+)\s*#\s*define\s+\1\b.*#\s*endif\s*$", code, re.DOTALL)
    for found in directives:
        yield "code", code[position : found.start()]
        position, line = found.end(), text[found.start() : found.end()].strip()
        if guard and found in (directives[0], directives[-1]):
            continue
        if found[1] != "include" or not (names := source.header_names(line)):
            yield "directive", line
            continue
        searched = [here, Path(), *folders] if '"' in found[0] else folders
        own = next((file for place in searched if (file := place / names[0]).is_file()), None)
        if own is None:
            known = source.is_standard(names[0]) or _PASSABLE.fullmatch(names[0])
            yield ("header", names[0]) if known else ("directive", line)
        elif own.resolve() not in seen:
            seen.add(own.resolve())
            yield from _items(own.read_text("utf-8-sig", "replace"), own.parent, folders, seen)
    yield "code", code[position:]
