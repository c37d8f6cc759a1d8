import math
import os
import re
import sys
import tempfile
from pathlib import Path

import torch

from tensortrail import run
from tensortrail.exercises import Exercise, Mistake, Stage

from .project import Project, attempt, dynamic_entries


def library_and_program(file):
    project = Project(file.parent)
    project.configure()
    project.require_torch("memory", "STATIC_LIBRARY", "Link it to ${TORCH_LIBRARIES}.")
    if not project.links("report", "libmemory.a"):
        raise Mistake("The program report is not linked to the library memory.")
    project.require_torch(
        "report", "EXECUTABLE", "It needs them for memory.h. Does the library pass them on?"
    )
    project.make()
    attempt("It built, but did not run.", project.product("report"))


def backend_is_loaded(file):
    text = file.read_text(errors="replace")
    if "not attempted" in text and "target_link" not in text.lower():
        raise NotImplementedError
    project = Project(file.parent)
    project.configure("-DCMAKE_EXE_LINKER_FLAGS=-Wl,--as-needed")
    for name in ("backend", "other"):
        if not project.links("app", f"lib{name}.so"):
            raise Mistake(f"The program app is not linked to the shared library {name}.")
    project.make()
    needed = dynamic_entries(project.product("app"), "NEEDED")
    if "libbackend.so" not in needed:
        raise Mistake("The linker dropped libbackend.so: --as-needed was on when it came to it.")
    if "libother.so" in needed:
        raise Mistake("libother.so was kept too: --as-needed was off when the linker came to it.")
    attempt("It built, but did not run.", project.product("app"))


def signals():
    yield (torch.tensor([0.0, 2.0, 6.0]),)
    yield (torch.arange(0.0, 60, 10).view(3, 2)[:, 1],)
    yield (torch.arange(8.0).square()[3:],)
    yield (torch.tensor([5.0]),)
    yield (torch.tensor([0.1, -0.25, 0.7]),)
    yield (torch.tensor([9.0, 0.5])[1:].expand(3),)
    yield (torch.ones(3, 2),)
    yield (torch.tensor(5.0),)
    yield (torch.ones(0),)


def smooth(signal):
    if signal.dim() != 1 or signal.numel() == 0:
        raise ValueError("like the original, it takes only a vector with elements")
    return (signal[:-1] + signal[1:]) / 2


def two_tones(count=48):
    turns = [2 * math.pi * i / count for i in range(count)]
    return [round(1.6 * math.sin(3 * x) + 0.8 * math.cos(10 * x), 4) for x in turns]


def recordings():
    yield ("1 0 -1 0\n",)
    yield ("0.5",)
    yield ("0.25\n-1.5\n2e-1\n\n3 1.75",)
    yield (" ".join(map(str, two_tones())) + "\n",)


def run_on(program, text):
    """Run it on a file with that text, from a folder that has nothing to do with it."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "my samples.txt").write_text(text)
        return run(program, "my samples.txt", cwd=folder, timeout=120, check=False)


def printed_rows(ran):
    rows = [re.fullmatch(r" *(\d+) +(\S+) \|#*", line) for line in ran.out.splitlines()]
    if not all(rows):
        line = ran.out.splitlines()[rows.index(None)]
        raise Mistake(f"It should print only through print_bar, but it printed {line[:80]!r}.")
    return [(int(row[1]), float(row[2])) for row in rows]


def judge_spectrum(ran, text):
    if ran.fault:
        raise Mistake(f"The file is good, so the exit status should be 0.\n{ran.fault}")
    samples = torch.tensor([float(word) for word in text.split()], dtype=torch.float64)
    wanted = (torch.fft.rfft(samples).abs() / len(samples)).tolist()
    rows = printed_rows(ran)
    if len(rows) != len(wanted):
        raise Mistake(
            f"It printed {len(rows)} bars for {len(samples)} samples; there should be "
            f"{len(wanted)}, one for each element of the spectrum."
        )
    for k, ((label, got), want) in enumerate(zip(rows, wanted, strict=True)):
        if label != k:
            raise Mistake(f"Bar {k} has the label {label}. The labels count from 0.")
        if not abs(got - want) < 0.002:
            reason = f"Bar {k} has the value {got:.3f}; it should be {want:.3f}."
            if abs(got - want * len(samples)) < 0.002:
                reason += " Divide by the number of samples."
            raise Mistake(reason)


def configures(folder):
    project = Project(folder)
    project.configure("-DCMAKE_INSTALL_PREFIX=/first_place")
    project.target("bars", "SHARED_LIBRARY")
    project.require_torch("spectrum", "EXECUTABLE", "Link it to ${TORCH_LIBRARIES}.")


def chooses_release(folder):
    if (default := Project(folder).model()["name"]).lower() != "release":
        raise Mistake(f"When nobody chooses a build type, it is {default or 'empty'}, not Release.")
    with tempfile.TemporaryDirectory() as build:
        project = Project(folder, build)
        project.configure("-DCMAKE_BUILD_TYPE=Debug")
        if (chosen := project.model()["name"]) != "Debug":
            raise Mistake(
                f"With -DCMAKE_BUILD_TYPE=Debug the build type is still {chosen}, so nobody could "
                "debug the program. Set it only if it is empty."
            )


def builds(folder):
    if not re.search(r"\bmain\s*\(", (folder / "main.cpp").read_text(errors="replace")):
        raise Mistake("main.cpp has no main function yet. Write one, and run its cell.")
    Project(folder).make()


def prints_the_spectrum(folder, file_text):
    program = Project(folder).product("spectrum")
    judge_spectrum(run_on(program, file_text), file_text)
    needed = " ".join(dynamic_entries(program, "NEEDED"))
    if "libbars" not in needed:
        raise Mistake("The program does not use libbars.so. Link it, and leave bars.cpp to it.")


# What the program is given: its arguments, the text of samples.txt, and the status to return.
BAD_INPUTS = {
    "no argument": ([], "1 2\n", 2),
    "two arguments": (["samples.txt", "samples.txt"], "1 2\n", 2),
    "a file that does not exist": (["missing.txt"], "1 2\n", 1),
    "an empty file": (["samples.txt"], "", 1),
    "a file of blank lines": (["samples.txt"], " \n\n", 1),
    "the file 1 2 oops 4": (["samples.txt"], "1 2 oops 4\n", 1),
    "the file 1 2 3oops": (["samples.txt"], "1 2 3oops", 1),
}


def bad_inputs():
    return [(given,) for given in BAD_INPUTS]


def refuses(folder, given):
    arguments, text, status = BAD_INPUTS[given]
    program = Project(folder).product("spectrum")
    with tempfile.TemporaryDirectory() as place:
        Path(place, "samples.txt").write_text(text)
        ran = run(program, *arguments, cwd=place, timeout=120, check=False)
    if ran.status < 0:
        raise Mistake(f"Given {given}, it should return {status}, but it crashed.\n{ran.fault}")
    if ran.status != status:
        raise Mistake(f"Given {given}, its exit status is {ran.status}; it should be {status}.")
    if ran.out or not ran.err.strip():
        raise Mistake(f"Given {given}, it should say why on std::cerr, and print nothing else.")


def install(project, place):
    """DESTDIR keeps even an absolute DESTINATION inside `place`."""
    attempt("It did not install.", "cmake", "--install", project.build, env={"DESTDIR": place})
    installed = Path(place, "first_place")
    for name in ("bin/spectrum", "lib/libbars.so"):
        if not (installed / name).exists():
            raise Mistake(f"After cmake --install, there is no {name} in the installed folder.")
    return installed


def installs(folder):
    with tempfile.TemporaryDirectory() as place:
        install(Project(folder), place)


def runs_after_a_move(folder):
    project, text = Project(folder), "1 0 -1 0"
    with tempfile.TemporaryDirectory() as place:
        program = install(project, place).rename(Path(place, "new place")) / "bin/spectrum"
        rpath = ":".join(dynamic_entries(program, "R(?:UN)?PATH")).split(":")
        library = project.product("bars", "SHARED_LIBRARY")
        hidden = library.rename(library.with_suffix(".hidden"))
        try:
            ran = run_on(program, text)
        finally:
            hidden.rename(library)
    if missing := re.search(r"(\S+): cannot open shared object file", ran.err):
        where = "the lib folder next to bin" if "bars" in missing[1] else "LibTorch's folder"
        raise Mistake(
            f"After the move, the loader did not find {missing[1]}. "
            f"The installed program's rpath should lead to {where}, wherever the program is.\n"
            f"Its rpath has: {', '.join(filter(None, rpath)) or 'no folder'}"
        )
    judge_spectrum(ran, text)
    # Conda's compiler adds its own lib folder to every rpath, which would hide this mistake.
    script = (project.build / "cmake_install.cmake").read_text()
    asked = [x for x in rpath if Path(x) != Path(sys.prefix, "lib")]
    asked += ":".join(re.findall(r'NEW_RPATH "(.*)"', script)).split(":")
    if not any(os.path.exists(f"{each}/libtorch_cpu.so") for each in asked):
        raise Mistake(
            "Your rpath lacks LibTorch's folder. The program started only because something else "
            "on this machine leads the loader there, as conda's compiler does."
        )


def plot_spectrum(folder):
    from matplotlib import pyplot

    samples = two_tones()
    ran = run_on(Project(folder).product("spectrum"), " ".join(map(str, samples)))
    labels, values = zip(*printed_rows(ran), strict=True)
    _, (left, right) = pyplot.subplots(1, 2, figsize=(8, 2.4), layout="constrained")
    left.plot(samples, marker=".")
    left.set(title="The file: two tones, added", xlabel="sample")
    right.bar(labels, values)
    right.set(title="What your program printed", xlabel="cycles in the file")
    tallest = sorted(label for _, label in sorted(zip(values, labels, strict=True))[-2:])
    return f"A wavy signal, and the bars that the program printed. The tallest are at {tallest}."


EXERCISES = [
    Exercise(
        name="own_library",
        takes=("file",),
        cases=lambda: [()],
        use=library_and_program,
    ),
    Exercise(
        name="smooth",
        cpp=True,
        bug_hunt=True,
        cases=signals,
        reference=smooth,
    ),
    Exercise(
        name="link_backend",
        takes=("file",),
        cases=lambda: [()],
        use=backend_is_loaded,
    ),
    Exercise(
        name="spectrum",
        cpp=True,
        takes=("file",),
        stages=[
            Stage("CMake configures it, with both targets", use=configures),
            Stage("Release, unless another type is chosen", use=chooses_release),
            Stage("it compiles and links", use=builds),
            Stage("it prints the spectrum", recordings, use=prints_the_spectrum),
            Stage("it refuses bad input", bad_inputs, use=refuses),
            Stage("it installs", use=installs),
            Stage("it runs after a move", use=runs_after_a_move),
        ],
        picture=plot_spectrum,
    ),
]
