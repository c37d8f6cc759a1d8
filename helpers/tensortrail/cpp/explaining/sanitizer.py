"""Build with AddressSanitizer, and sum up its report at the cell's line numbers."""

import re
from pathlib import Path

from ..text.source import FILE_NAME
from . import diagnostics, faults, remedies

FLAGS = ["-fsanitize=address", "-fno-omit-frame-pointer"]
MISSING = remedies.table("sanitizer")["missing"]["notice"].replace("\n", " ")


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
    meaning = remedies.table("sanitizer")["meanings"].get(named[1].lower(), "a misuse of memory")
    lines = [f"AddressSanitizer found {named[1]}: {meaning}."]
    access = re.search(r"(READ|WRITE) of size (\d+)", text)
    action = f"{access[1].capitalize()} of {access[2]} bytes" if access else "It happened"
    labels = {"ERROR: ": action, "freed by thread": "Freed", "allocated by thread": "Allocated"}
    for heading, label in labels.items():
        stack = text.partition(heading)[2].partition("\n\n")[0]
        addresses = re.findall(rf"{re.escape(binary.parent.name)}/{binary.name}\+(0x\w+)\)", stack)
        if number := faults.cell_line(binary, addresses):
            lines.append(f"{label} at {diagnostics.at(FILE_NAME, number, cell=cell)}")
    return "\n".join(lines)
