"""Fetch conda-forge's clang and lld into the cache, for a machine that has only GCC.

It builds on that GCC's standard library, not on conda-forge's: a module is loaded into a Python
that already has the system's, which may be older.
"""

import functools
import os
import platform
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from ...errors import SetupError
from ...system import folders

_PACKAGES = Path(__file__).resolve().parents[1] / "support" / "clang.yml"
_DRIVER = "bin/clang++"
_TRIAL = "#include <concepts>\n#include <iostream>\nint main() { std::cout << std::integral<int>; }"


def fetched(gcc: str | None) -> Path | None:
    """The fetched clang++, if there is one that was set up for this GCC."""
    for driver in (root / "compiler" / _DRIVER for root in folders.caches()):
        settings = driver.with_suffix(".cfg")
        if gcc and driver.exists() and settings.exists() and settings.read_text() == _settings(gcc):
            return driver
    return None


def fetch(gcc: str | None) -> None:
    if not gcc:
        raise SetupError("clang needs GCC's standard library (Debian, Ubuntu: apt install g++).")
    folder = folders.cache() / "compiler"
    with folders.writing_to_cache(), TemporaryDirectory(dir=folder.parent) as scratch:
        _install(new := Path(scratch, "compiler"))
        (new / _DRIVER).symlink_to(next(new.glob("bin/clang-[0-9]*")).name)
        (new / _DRIVER).with_suffix(".cfg").write_text(_settings(gcc))
        _try(new, gcc)
        folders.protect(new)
        shutil.rmtree(folder, ignore_errors=True)
        new.rename(folder)


def _install(prefix: Path) -> None:
    lock = _PACKAGES.with_suffix(".lock.yml")
    try:
        from ...system import conda_forge

        conda_forge.install(prefix, [lock if platform.machine() == "x86_64" else _PACKAGES])
    except Exception as error:  # py-rattler's errors have no common base
        reason = str(error).partition("\n")[0]
        problem = f"Cannot fetch clang from conda-forge ({reason})."
        raise SetupError(f"{problem} Cells still build without it.") from None


def _try(prefix: Path, gcc: str) -> None:
    command = [str(prefix / _DRIVER), "-std=c++20", "-fuse-ld=lld", "-xc++", "-", "-o", os.devnull]
    if (trial := subprocess.run(command, input=_TRIAL, capture_output=True, text=True)).returncode:
        raise SetupError(f"clang cannot build C++20 on the library of {gcc}:\n{trial.stderr[:800]}")


@functools.cache
def _settings(gcc: str) -> str:
    def ask(option: str) -> str:
        return subprocess.run([gcc, option], capture_output=True, text=True).stdout.strip()

    library = os.path.dirname(os.path.normpath(ask("-print-libgcc-file-name")))
    target, root = ask("-dumpmachine"), ask("-print-sysroot") or "/"
    return f'--target={target}\n"--sysroot={root}"\n"--gcc-install-dir={library}"\n'
