import os
import re
import shutil
import tempfile
from pathlib import Path

from tensortrail import run
from tensortrail.exercises import Exercise, Mistake, Stage

from . import folder as shipped
from .folder import require

HERE, CHAIN = Path(__file__).with_suffix(""), shipped.SOURCE.with_name("chain")
FASTER_KERNELS = re.compile("libmkl_(vml_)?(mc|avx)")

# What a program in app/bin opens, and the names that its test should then give.
SCENES = {
    "a library in the folder": (["app/lib/libown.so"], []),
    "two libraries elsewhere": (["env/libc10.so", "env/libmkl.so"], ["libc10.so", "libmkl.so"]),
    "a package's library, unpacked elsewhere": (["env/abc.wrapper.so"], []),
    "a path that leaves the folder by ..": (["app/bin/../../env/libfar.so"], ["libfar.so"]),
    "a link in the folder, to a library elsewhere": (["app/lib/liblink.so"], ["liblink.so"]),
    "a library in app-old, beside app": (["app-old/libold.so"], ["libold.so"]),
    "a folder that is given by a link to it": (["app/lib/libown.so"], []),
}


def some(names):
    names = sorted(names)
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if names[4:] else "")


def finds_outsiders(outsiders, scene):
    require("c++")
    opened, expected = SCENES[scene]
    with tempfile.TemporaryDirectory(prefix="a place ") as temporary:
        place = Path(temporary).resolve()
        for name in ("app/bin", "app/lib", "app-old", "env"):
            (place / name).mkdir(parents=True)
        (place / "app/lib/liblink.so").symlink_to(place / "env/libtarget.so")
        (place / "current").symlink_to("app")
        program, library = place / "app/bin/opens", place / "library"
        run("c++", "-Wl,--as-needed", HERE / "opens.cpp", "-ldl", "-o", program)
        run("c++", "-Wl,--as-needed", "-shared", "-fPIC", CHAIN / "inner.cpp", "-o", library)
        for name in opened:
            shutil.copy(library, (place / name).resolve())
        folder = place / ("current" if "given by a link" in scene else "app")
        got = outsiders(folder, program, *(place / name for name in opened))
    if not isinstance(got, set | frozenset) or not all(isinstance(x, str) for x in got):
        raise Mistake(f"It should return a set of file names, as strings. It gave {got!r:.200}.")
    if missed := sorted(set(expected) - got):
        gave = some(got) or "no names"
        raise Mistake(f"It missed {missed[0]}, when the program opened {scene}. It gave {gave}.")
    if extra := sorted(got - set(expected)):
        if shipped.C_LIBRARY.match(extra[0]):
            raise Mistake(f"It reported {extra[0]}, which is part of the C library.")
        raise Mistake(f"It reported {extra[0]}, but the test was of {scene}.")


def links_the_chain(link_flags):
    require("c++")
    flags = link_flags()
    if not isinstance(flags, list | tuple) or not all(isinstance(x, str) for x in flags):
        raise Mistake(
            f"It should return a list of strings, a flag in each. It gave {flags!r:.200}."
        )
    with tempfile.TemporaryDirectory() as place:
        first = Path(place, "first")
        for name in ("bin", "lib"):
            (first / name).mkdir(parents=True)
        for name, needs in [("inner", []), ("outer", ["-Llib", "-linner"])]:
            source, library = CHAIN / f"{name}.cpp", f"lib/lib{name}.so"
            run("c++", "-shared", "-fPIC", source, *needs, "-o", library, cwd=first)
        command = ["c++", CHAIN / "main.cpp", "-Llib", "-louter", "-Wl,-rpath-link,lib"]
        command += ["-Wl,--enable-new-dtags", *flags, "-o", "bin/app"]
        if fault := run(*command, cwd=first, check=False).fault:
            raise Mistake(f"It did not link.\n{fault}")
        moved = first.rename(Path(place, "second")).resolve()
        command = ["env", "-i", "LD_DEBUG=libs", f"LD_DEBUG_OUTPUT={place}/log", moved / "bin/app"]
        ran = run(*command, cwd="/", timeout=60, check=False)
        for path in shipped.loaded(Path(place)):
            if path.name in ("libinner.so", "libouter.so") and not path.is_relative_to(moved):
                raise Mistake(
                    f"After a move, app loaded {path}, which is outside its folder. "
                    "Another machine will not have that path."
                )
    if "libouter.so" in ran.err:
        raise Mistake(
            "After a move, and started from another folder, app did not find libouter.so. "
            "Its rpath should lead from the program's own folder to lib."
        )
    if "libinner.so" in ran.err:
        raise Mistake(
            "app found libouter.so, but that did not find libinner.so. "
            "The program's rpath is still a RUNPATH, which its libraries do not inherit."
        )
    if ran.fault or ran.out.strip() != "42":
        raise Mistake(f"It linked, but did not print 42.\n{ran.fault}")


def finds_its_files(header):
    require("c++")
    with tempfile.TemporaryDirectory() as temporary:
        place = Path(temporary).resolve()
        for name in ("first/bin", "first/share", "home/me/bin", "home/me/share"):
            (place / name).mkdir(parents=True)
        for name in ("first/share/model.pt2", "first/share/labels.txt", "home/me/share/model.pt2"):
            (place / name).touch()
        shutil.copy(header, place / "answer.h")
        command = ["c++", "-std=c++20", "-I.", HERE / "finds_file.cpp", "-o", "first/bin/app"]
        if fault := run(*command, cwd=place, check=False).fault:
            raise Mistake(f"It did not build.\n{fault}")
        folder, home = (place / "first").rename(place / "my app"), place / "home/me"
        program = folder / "bin/app"
        (home / "bin/link").symlink_to(program)

        def ask(start, name):
            path = {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}
            ran = run("env", start, name, cwd=home, env=path, timeout=60, check=False)
            if ran.fault:
                raise Mistake(f"It built, but did not run.\n{ran.fault}")
            return ran.out

        for start, name, how in [
            (program, "model.pt2", "from another folder"),
            (program, "labels.txt", "from another folder"),
            (home / "bin/link", "model.pt2", "through a link"),
            ("app", "model.pt2", "by its name alone, from the PATH"),
        ]:
            said, wanted = ask(start, name), folder / "share" / name
            outcome, _, path = said.partition(" ")
            if outcome != "returned" or (home / path).resolve() != wanted:
                problem = f"Started {how}, it should find {wanted}. It {said}"
                raise Mistake(problem.replace(f"{place}/", "/"))
        said = ask(program, "absent.txt")
        if not said.startswith("threw "):
            raise Mistake("For a file that is not there, it should throw. It returned a path.")
        if said.startswith("threw another "):
            raise Mistake("For a file that is not there, it should throw a std::runtime_error.")
        if "my app/" not in said or "share/absent.txt" not in said:
            raise Mistake(f"The message should have the whole path that it tried. It {said}")


latest = {}  # the first stage's findings, for the other stages and the picture


def installs(rules):
    latest.clear()
    found = latest[rules] = shipped.examine(rules)
    for name in ("lib/libema.so", "share/model.pt2"):
        if name not in found.names:
            raise Mistake(f"After cmake --install, there is no {name} in the folder.")
    if found.links_out:
        raise Mistake(f"These are only links to files outside the folder: {some(found.links_out)}.")


def leaves_the_c_library(rules):
    names = {Path(x).name for x in latest[rules].names}
    if copied := [name for name in names if shipped.C_LIBRARY.match(name)]:
        raise Mistake(
            f"The folder has parts of the C library: {some(copied)}. They must match the other "
            "machine's dynamic loader, so leave them out."
        )


def has_fallback_kernels(rules):
    listing = run("readelf", "--dynamic", shipped.TORCH_FOLDER / "libtorch_cpu.so").out
    for version in re.findall(r"libmkl_core(\.so[.\d]*)", listing):
        for name in (f"libmkl_def{version}", f"libmkl_vml_def{version}"):
            if f"lib/{name}" not in latest[rules].names:
                raise Mistake(
                    f"There is no lib/{name}. No NEEDED list names it, but MKL opens it on a "
                    "processor for which it finds no other kernels."
                )


def runs_by_itself(rules):
    found = latest[rules]
    if missing := re.search(r"(\S+): cannot open shared object file", found.ran.err):
        cause = "It is not in lib."
        if f"lib/{missing[1]}" in found.names:
            cause = f"It is in lib, but the rpath of alarm is {found.rpath or 'empty'}."
        raise Mistake(f"After the move, the dynamic loader did not find {missing[1]}. {cause}")
    elsewhere = [x.name for x in found.loaded if not x.is_relative_to(found.folder)]
    elsewhere = [x for x in elsewhere if not x.endswith(".wrapper.so")]
    # Only some processors ask for these, and the stage before proved that MKL has its fallback.
    elsewhere = [x for x in elsewhere if not FASTER_KERNELS.match(x)]
    if outsiders := [x for x in elsewhere if not shipped.C_LIBRARY.match(x)]:
        raise Mistake(
            f"It loaded {some(outsiders)} from outside the folder. Another machine may not have "
            f"them.\nThe rpath of alarm is {found.rpath or 'empty'}."
        )
    if not shipped.is_right(found.ran):
        raise Mistake(f"After the move, it did not print the model's results.\n{found.ran.fault}")


def ignores_another_torch(rules):
    if not shipped.is_right(latest[rules].beside_another_torch):
        raise Mistake(
            "With another libtorch_cpu.so in LD_LIBRARY_PATH, it failed. "
            "Which kind of rpath is searched before that variable?"
        )


def has_nothing_spare(rules):
    found = latest[rules]
    libraries = [x for x in found.sizes if re.search(r"\.(a$|so\b)", x.name)]
    spare = [x for x in libraries if x not in found.loaded]
    spare = [x for x in spare if not re.match("libmkl_(def|mc|avx|vml_)", x.name)]
    if (size := sum(found.sizes[x] for x in spare)) > 5e6:
        names = some(x.name for x in spare)
        raise Mistake(f"It has {size / 1e6:.0f} MB of libraries that it never loads: {names}.")


def plot_levels(rules):
    from matplotlib import pyplot

    levels = [float(x) for x in re.findall(r"(?m)^\d\.\d+$", latest[rules].ran.out)]
    high = [i for i, level in enumerate(levels) if level > 0.5]
    _, (top, bottom) = pyplot.subplots(2, figsize=(8, 3), sharex=True, layout="constrained")
    top.plot(shipped.READINGS, marker=".")
    top.set(title="The readings")
    bottom.plot(levels, marker=".", color="tab:red")
    bottom.set(title="What the moved program printed", xlabel="reading")
    return f"Noisy readings with a step. The alarm is above 0.5 from {high[0]} to {high[-1]}."


EXERCISES = [
    Exercise(name="outsiders", cases=lambda: [(x,) for x in SCENES], use=finds_outsiders),
    Exercise(name="link_flags", bug_hunt=True, cases=lambda: [()], use=links_the_chain),
    Exercise(
        name="shipped_file",
        cpp=True,
        takes=("file",),
        cases=lambda: [()],
        use=finds_its_files,
    ),
    Exercise(
        name="install_rules",
        takes=("file",),
        stages=[
            Stage("it installs", use=installs),
            Stage("it leaves out the C library", use=leaves_the_c_library),
            Stage("it suits other processors", use=has_fallback_kernels),
            Stage("it runs by itself, after a move", use=runs_by_itself),
            Stage("it ignores another torch", use=ignores_another_torch),
            Stage("it has nothing spare", use=has_nothing_spare),
        ],
        picture=plot_levels,
    ),
]
