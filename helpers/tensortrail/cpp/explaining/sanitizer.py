"""Build with AddressSanitizer, and sum up its report at the cell's line numbers."""

import re
from pathlib import Path

from . import diagnostics, faults

FLAGS = ["-fsanitize=address", "-fno-omit-frame-pointer"]
MISSING = (
    "This cell did not run: the compiler has no AddressSanitizer library "
    "(Debian, Ubuntu: apt install libclang-rt-dev)."
)

_MEANINGS = {
    "heap-use-after-free": "the memory had already been freed",
    "heap-buffer-overflow": "the address is outside the block that was allocated",
    "stack-buffer-overflow": "the address is outside the local variable",
    "global-buffer-overflow": "the address is outside the global variable",
    "stack-use-after-scope": "the local or temporary value there had already died",
    "stack-use-after-return": "the function that owned the memory had already returned",
    "attempting double-free": "the memory was freed twice",
    "SEGV": "the address is not one that the program may touch",
}


def is_missing(build_log: str) -> bool:
    return bool(re.search(r"cannot (open|find) .*(libclang_rt\.asan|libasan|-lasan)", build_log))


def environment(folder: Path) -> dict[str, str]:
    # Naming LibTorch's frames takes seconds, and its leak check fails inside containers.
    options = "symbolize=0:detect_leaks=0:detect_stack_use_after_return=1:fast_unwind_on_malloc=0"
    options += ":verify_asan_link_order=0"  # --save preloads a library
    return {"ASAN_OPTIONS": f'{options}:log_path="{folder}/asan"'}


def report(folder: Path) -> str:
    return "".join(log.read_text(errors="replace") for log in folder.glob("asan.*"))


def summarise(text: str, binary: Path, cell: str) -> str:
    named = re.search(r"ERROR: AddressSanitizer: ((?:attempting )?[\w-]+)", text)
    if not named:
        return f"AddressSanitizer could not run: {text.strip()[:300]}"
    lines = [f"AddressSanitizer found {named[1]}: {_MEANINGS.get(named[1], 'a misuse of memory')}."]
    access = re.search(r"(READ|WRITE) of size (\d+)", text)
    action = f"{access[1].capitalize()} of {access[2]} bytes" if access else "It happened"
    for heading, label in [
        ("ERROR: ", action),
        ("freed by thread", "Freed"),
        ("allocated by thread", "Allocated"),
    ]:
        stack = text.partition(heading)[2].partition("\n\n")[0]
        if number := _cell_line(stack, binary):
            lines.append(f"{label} at line {number}{diagnostics.quote_line(cell, number)}")
    return "\n".join(lines)


def _cell_line(stack: str, binary: Path) -> int | None:
    """The innermost frame of `stack` that is in the cell."""
    addresses = re.findall(rf"{re.escape(binary.parent.name)}/{binary.name}\+(0x\w+)\)", stack)
    return faults.cell_line(binary, addresses)
