"""Install the sensor project by a learner's rules, move the folder, and note what it does."""

import math
import os
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import torch

from tensortrail import SetupError, compile_once, run
from tensortrail.cpp.commands import Ran
from tensortrail.exercises import Mistake
from tensortrail.system import folders

from ..kit import cmake

SOURCE = folders.notebooks() / "projects/sensor"
TORCH_FOLDER = Path(torch.__path__[0], "lib/libtorch_cpu.so").resolve().parent
C_LIBRARY = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|util|mvec|resolv)(\.so|-[\d.]+so)")
READINGS = [round(1.8 * (25 <= i < 40) + 0.5 * math.sin(i * i), 3) for i in range(60)]


@dataclass(frozen=True)
class Findings:
    sizes: dict[Path, int]  # of each real file in the folder
    names: set[str]  # those and the links, from the top of the folder
    links_out: list[str]
    rpath: str
    ran: Ran
    loaded: list[Path]
    folder: Path
    beside_another_torch: Ran


def require(*tools: str) -> None:
    if sys.platform != "linux":
        raise SetupError("This exercise cannot be checked: it needs Linux's dynamic loader.")
    for tool in tools:
        if not shutil.which(tool):
            raise SetupError(f"{tool} is not installed, and this check needs it.")


def build(rules: Path, work: Path) -> Path:
    """Only the object files and Ninja's notes are kept from one check to the next."""
    require("cmake", "ninja", "c++", "objdump", "readelf")
    package, folder = work / "model.pt2", work / "build"
    folder.mkdir(parents=True, exist_ok=True)
    compile_once(SOURCE / "model.py", package)
    (folder / "CMakeCache.txt").unlink(missing_ok=True)
    settings = [f"-DPACKAGE={package}", f"-DINSTALL_RULES={rules.parent}"]
    settings += ["-DCMAKE_EXE_LINKER_FLAGS=-Wl,--enable-new-dtags", "-DCMAKE_INSTALL_PREFIX=/first"]
    if fault := cmake.configure(SOURCE, folder, *settings, env={"CXX": "c++"}, check=False).fault:
        raise Mistake(f"CMake could not configure it.\n{fault}")
    if fault := run("cmake", "--build", folder, "--parallel", 2, check=False).fault:
        raise Mistake(f"It did not build.\n{fault}")
    return folder


def install(built: Path, place: Path) -> Path:
    """DESTDIR keeps even an absolute DESTINATION inside `place`."""
    env = {"DESTDIR": place, "CMAKE_INSTALL_MODE": "COPY", "LC_ALL": "C"}
    ran = run("cmake", "--install", built, env=env, check=False)
    if ran.fault and shutil.disk_usage(place).free < 400e6:
        raise SetupError("The disk is too full to install the folder. Free about 1 GB.")
    if ran.fault:
        raise Mistake(f"It did not install.\n{ran.fault}")
    (place / "first").mkdir(exist_ok=True)
    return (place / "first").rename(place / "another place")


def loaded(place: Path) -> list[Path]:
    """The real path of each library in the log of a run with LD_DEBUG_OUTPUT=place/log."""
    log = "".join(os.fsdecode(file.read_bytes()) for file in place.glob("log.*"))
    return [(place / x).resolve() for x in re.findall("calling init: (.*)", log)]


def examine(rules: Path) -> Findings:
    """The folder is large, so it is installed once for all the stages, and then deleted."""
    work = Path("out/checks/sensor").absolute()
    built = build(rules, work)
    with tempfile.TemporaryDirectory(dir=work) as temporary:
        place = Path(temporary).resolve()
        folder = install(built, place)
        program = folder / "bin/alarm"
        if not program.is_file():
            raise Mistake("After cmake --install, there is no bin/alarm in the folder.")

        def start(*variables: str) -> Ran:
            command = ["env", "-i", f"TMPDIR={place}", *variables, program, *READINGS]
            return run(*command, cwd=place, timeout=300, check=False)

        ran = start("LD_DEBUG=libs", f"LD_DEBUG_OUTPUT={place}/log")
        (other := place / "another torch").mkdir()
        for name in ("libtorch_cpu.so", "libc10.so"):
            (other / name).touch()
        entries = list(folder.rglob("*"))
        links = [x for x in entries if x.is_symlink()]
        listing = run("readelf", "--dynamic", program, env={"LC_ALL": "C"}, check=False).out
        return Findings(
            sizes={x: x.stat().st_size for x in entries if x.is_file() and x not in links},
            names={str(x.relative_to(folder)) for x in entries if x.is_file()},
            links_out=[x.name for x in links if not x.resolve().is_relative_to(folder)],
            rpath=":".join(re.findall(r"\(R(?:UN)?PATH\).*?\[(.*)\]", listing)),
            ran=ran,
            loaded=loaded(place),
            folder=folder,
            beside_another_torch=start(f"LD_LIBRARY_PATH={other}"),
        )


def expected_levels() -> list[float]:
    levels, average = [], 0.0
    for reading in READINGS:
        average = (average + reading) / 2
        signal = reading + 3 * average
        levels.append(1 / (1 + math.exp(4 - signal)) + 1 / (1 + math.exp(4 + signal)))
    return levels


def is_right(ran: Ran) -> bool:
    printed, expected = re.findall(r"(?m)^\d\.\d+$", ran.out), expected_levels()
    if ran.fault or len(printed) != len(expected):
        return False
    return all(abs(float(a) - b) < 1e-3 for a, b in zip(printed, expected, strict=True))
