"""Print every package of an environment file, exactly: lock.py FILE [LOCK_THAT_IT_ADDS_TO]."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import conda_forge  # the launcher puts helpers/tensortrail/system on the path
from rattler import BuildString, GenericVirtualPackage, PackageName, Version

# The oldest machine that a lock is for: any x86-64 with no GPU, and the C library of RHEL 8.
_MACHINE = [("__unix", "0", "0"), ("__linux", "4.18", "0"), ("__glibc", "2.28", "0")]
_MACHINE += [("__archspec", "1", "x86_64")]


def pip_pins(records: list[Any], requirements: list[str]) -> list[str]:
    """What pip would add to those conda packages."""
    with tempfile.TemporaryDirectory(prefix="tensortrail-") as scratch:
        conda_forge.link(records, prefix := Path(scratch, "environment"))
        pip = [f"{prefix}/bin/python", "-I", "-m", "pip", "install", "--quiet", "--dry-run"]
        report = json.loads(subprocess.check_output([*pip, "--report", "-", *requirements]))
    return sorted("{name}=={version}".format(**each["metadata"]) for each in report["install"])


def main(file: Path, *base: Path) -> None:
    (from_conda, from_pip), (beneath, _) = conda_forge.read([file]), conda_forge.read(base)
    described = ((PackageName(x), Version(y), BuildString(z)) for x, y, z in _MACHINE)
    machine = [GenericVirtualPackage(*package) for package in described]
    records = conda_forge.solve([*beneath, *from_conda], machine)
    pins = {f"{each.name.normalized}={each.version}={each.build}" for each in records}
    lines = [f"  - {pin}" for pin in sorted(pins - set(beneath))]
    if from_pip:
        lines += ["  - pip:", *(f"      - {pin}" for pin in pip_pins(records, from_pip))]
    print("channels:", f"  - {conda_forge.CHANNEL}", "dependencies:", *lines, sep="\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
