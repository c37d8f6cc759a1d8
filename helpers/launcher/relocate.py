"""Repoint this Python's environment after its clone has moved: relocate.py OLD NEW CLONE.

OLD and NEW are the folder of environments. Paths that are compiled into programs stay as they were.
"""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

_LARGEST_SCRIPT = 1 << 20


def repoint(file: Path, old: bytes, new: bytes) -> None:
    content = file.read_bytes()
    if old in content and b"\0" not in content:
        # A new file, as this one may be a hard link that other environments share.
        partial = file.with_name(f".{file.name}.partial")
        partial.write_bytes(content.replace(old, new))
        shutil.copymode(file, partial)
        partial.replace(file)


def main(old: str, new: str, clone: str) -> None:
    for folder, _, names in os.walk(sys.prefix) if old != new else ():
        for file in (Path(folder, name) for name in names):
            if not file.is_symlink() and file.stat().st_size <= _LARGEST_SCRIPT:
                repoint(file, os.fsencode(f"{old}/"), os.fsencode(f"{new}/"))
    for pointer in Path(sysconfig.get_path("purelib")).glob("*tensortrail*.pth"):
        pointer.write_bytes(os.fsencode(Path(clone, "helpers")))


if __name__ == "__main__":
    main(*sys.argv[1:])
