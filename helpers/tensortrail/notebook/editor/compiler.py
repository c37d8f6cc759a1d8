"""Ask clang what may stand at a place in a cell."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...cpp.building import build, cache, precompiled, toolchain
from ...cpp.program import Program
from ...cpp.text import source
from ...errors import TensorTrailError
from ...system import child, folders
from ...system.lazy import torch
from .cell import Cell

TIME_LIMIT = 3.0  # seconds of the compiler's own, in which the kernel can do nothing else

_MARKER = "tensortrail_cursor"
_ANSWER = re.compile(
    r"^(?:COMPLETION: (?!Pattern )(?P<name>\w+)(?: \((?P<notes>[\w,]+)\))?(?: : |$)|OVERLOAD: )"
    r"(?P<marked>.*)",
    re.MULTILINE,
)


class Candidate(NamedTuple):
    name: str  # empty for an overload of the call that is open there
    marked: str  # clang's text, with [#a result or qualifier#], <#a parameter#> and {#options#}

    def kind(self) -> str:
        """As JupyterLab labels it."""
        if not self.marked:
            return "keyword"
        if "(" in self.marked:
            return "function"
        return "instance" if self.marked.startswith("[#") else "name"

    def declaration(self) -> str:
        text = re.sub(r"\[#[^#]*::#\]", "", self.marked)  # the base class that a member is from
        text = re.sub(r"^\[#(.*?)#\]", r"\1 ", text)
        return re.sub(r"[\[<{]#|#[\]>}]", "", text).replace("::std::", "std::")


def candidates(cell: Cell, position: int, variables: Mapping[str, Any]) -> list[Candidate] | None:
    """What starts like the word that ends at `position`, or None if the compiler cannot say."""
    try:
        with cache.only_finished():  # nobody would wait a minute for headers
            job = _job(cell, cell.body[:position] + _MARKER + cell.body[position:], variables)
        said = _ask(job, cell.flags()) if job else None
    except (TensorTrailError, OSError):  # a run will explain any fault
        return None
    if said is None:
        return None
    usable = (x for x in _ANSWER.finditer(said) if x["notes"] in (None, "InBase"))  # not Hidden
    return [Candidate(found["name"] or "", found["marked"]) for found in usable]


def _job(cell: Cell, body: str, variables: Mapping[str, Any]) -> build.Job | None:
    """A build that is quick to read. It has none of the flags that cost a cell its shortcut."""
    flags = [toolchain.SYCL_FLAG] if "--sycl" in cell.line.split() else []
    tools, _ = toolchain.for_flags(flags)
    if not tools.is_clang:
        return None
    large = precompiled.EXTENSION if cell.magic == "cpp_module" else precompiled.TORCH
    start = [*tools.own_headers, large] if toolchain.has_torch() else tools.own_headers
    if cell.magic == "cpp_module":
        job = build.module("cell", source.including(start) + body, flags)
    else:
        text = body
        if cell.magic == "cpp":
            likeliest = torch.empty(0) if toolchain.has_torch() else 0  # if it does not exist yet
            inputs = {name: variables.get(name, likeliest) for name in cell.values("--in")}
            text = Program(body, inputs, flags=flags).text()
            if not tools.sycl and not build.may_use_torch(tools, text, []):
                return build.program(text, body, flags)
        # Ahead of whatever the cell has, so that its order cannot cost it the shortcut.
        job = build.program(source.including(start) + text, body, flags)
    return job if job.unit or not start else None


def _ask(job: build.Job, flags: list[str]) -> str | None:
    before, found, _after = job.text.partition(_MARKER)
    if not found:
        return None
    lines = before.encode(errors="replace").split(b"\n")
    own = [flag for flag in toolchain.for_flags(flags)[1] if re.match("-[ID].", flag)]
    with folders.scratch() as folder:
        file = folder / "source.cpp"
        file.write_bytes(job.text.replace(_MARKER, "").encode(errors="replace"))
        command = [job.tools.compiler, *job.reading_flags(), *own, "-fsyntax-only", "-w", str(file)]
        command += ["-Xclang", f"-code-completion-at={file}:{len(lines)}:{len(lines[-1]) + 1}"]
        if re.match(r"\w", before[-1]):  # there are thousands, so only once a word has begun
            command += ["-Xclang", "-code-completion-macros"]
        said: list[str] = []
        ending = child.run(command, said.append, len, limits=child.Limits(TIME_LIMIT))
    return None if ending.passed or (ending.status and not said) else "".join(said)
