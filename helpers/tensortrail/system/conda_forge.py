"""Install conda environment files with no conda tool: conda_forge.py PREFIX FILE...

The launcher runs this before the package is installed, so it imports nothing of ours.
"""

import asyncio
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import rattler
import yaml  # type: ignore[import-untyped]

CHANNEL = "conda-forge"


def read(files: Sequence[Path]) -> tuple[list[str], list[str]]:
    """What the files ask for, from conda and from pip."""
    entries = [x for file in files for x in yaml.safe_load(file.read_bytes())["dependencies"]]
    from_pip = [each for entry in entries if isinstance(entry, dict) for each in entry["pip"]]
    return [entry for entry in entries if isinstance(entry, str)], from_pip


def solve(specs: Sequence[str], machine: Sequence[Any] | None = None) -> list[Any]:
    """The packages that satisfy `specs`, on this machine or on one with those virtual packages."""
    machine = machine or rattler.VirtualPackage.detect()
    matches = [rattler.MatchSpec(spec, strict=False) for spec in specs]  # as conda reads them
    return list(asyncio.run(rattler.solve([CHANNEL], matches, virtual_packages=machine)))


def link(records: list[Any], prefix: Path) -> None:
    # conda runs these scripts too, and some packages do not work without theirs.
    asyncio.run(rattler.install(records, prefix, execute_link_scripts=True, show_progress=False))


def install(prefix: Path, files: Sequence[Path]) -> None:
    from_conda, from_pip = read(files)
    link(solve(from_conda), prefix)
    python = prefix / "bin/python"
    # As conda does. Whoever may only read the environment would compile these at every import.
    for packages in {folder.resolve() for folder in prefix.glob("lib/python3.*/site-packages")}:
        subprocess.run([python, "-m", "compileall", "-qq", "-j0", packages], check=False)
    if from_pip:
        subprocess.run([python, "-m", "pip", "install", *from_pip], check=True)


if __name__ == "__main__":
    install(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
