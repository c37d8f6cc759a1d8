"""Recognise the line that makes a cell C++ or a file, and so the cell's language."""

import re
from pathlib import PurePath

# Wherever it stands, and even with one %, or after what pasting has left before it.
MAGIC = re.compile(
    r"^[ \t\ufeff\u200b]*%%?(?P<magic>cpp(?:_module|_header)?|write)(?!\S)(?P<line>.*)", re.M
)

_LANGUAGES = {".cpp": "cpp", ".h": "cpp", ".sycl": "cpp", ".c": "c", ".f90": "fortran"}
_LANGUAGES |= {".py": "python", ".pbs": "bash", ".slurm": "bash", "cmakelists.txt": "cmake"}


def language(cell: str) -> str:
    if not (found := MAGIC.match(cell)):
        return "python"
    return language_of_file(found["line"].strip()) if found["magic"] == "write" else "cpp"


def language_of_file(name: str) -> str:
    file = PurePath(name.lower())
    return _LANGUAGES.get(file.name) or _LANGUAGES.get(file.suffix, "")
