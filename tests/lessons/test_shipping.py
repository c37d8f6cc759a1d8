"""Lesson 23's folder runs where this machine's files cannot be seen, and on an old processor."""

import platform
import shutil
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from lesson_runs import cell_with

from tensortrail import run
from tensortrail.course import answers
from tensortrail.exercises import Mistake, spec

checker = sys.modules[spec.find("23.install_rules").exercise.picture.__module__]
shipped = checker.shipped

pytestmark = [
    pytest.mark.skipif(
        (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="needs x86-64 Linux"
    ),
    pytest.mark.xdist_group("shipping"),
]
needs_qemu = pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs QEMU's user mode")


def on_a_bare_machine(folder, *command):
    ran = run("sh", shipped.SOURCE / "bare_machine.sh", folder, *command, check=False)
    if ran.status == 77:
        pytest.skip(ran.err.strip())
    return ran


def emulated(processor, folder, *options):
    command = ["qemu-x86_64", "-cpu", processor, *options, folder / "bin/alarm"]
    return run(*command, *shipped.READINGS, check=False)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    work = tmp_path_factory.mktemp("shipping")
    (rules := work / "rules/CMakeLists.txt").parent.mkdir()
    cell = answers.solved(cell_with("23", "%%write out/rules/CMakeLists.txt"))
    rules.write_text(cell.partition("\n")[2])
    return shipped.build(rules, work)


@pytest.fixture(scope="module")
def folder(built):
    """As the lesson's solution installs it, and stripped as the lesson says."""
    (place := built.with_name("installed")).mkdir()
    try:
        folder = shipped.install(built, place)
        run("strip", folder / "lib/libtorch_cpu.so", folder / "lib/libstdc++.so.6")
        yield folder
    finally:
        shutil.rmtree(place)


def test_the_bare_machine_explains_its_arguments(tmp_path):
    ran = run("sh", shipped.SOURCE / "bare_machine.sh", tmp_path, "bin/absent", check=False)
    assert ran.status == 2 and "usage" in ran.err


def test_the_bare_machine_hides_the_environment(tmp_path):
    shutil.copy("/bin/sh", tmp_path / "sh")
    if "libtinfo" in run("ldd", tmp_path / "sh").out:
        pytest.skip("this machine's sh needs more than the C library")
    script = 'test -e "$1" || test -e "$2" || echo hidden /app/* "$HOME"; exit 3'
    ran = on_a_bare_machine(tmp_path, "sh", "-c", script, "sh", sys.prefix, torch.__file__)
    assert (ran.status, ran.out.split()) == (3, ["hidden", "/app/sh"])


def test_the_verdict_is_the_same_on_each_processor(monkeypatch):
    """On Intel's, MKL takes its optional kernels from wherever the rpath leads."""

    def judge(*kinds):
        out = "\n".join(f"{level:.3f}" for level in shipped.expected_levels())
        ran = SimpleNamespace(out=out, err="", fault="")
        loaded = [Path(f"/env/libmkl_{kind}.so.3") for kind in kinds]
        found = SimpleNamespace(ran=ran, loaded=loaded, folder=Path("/app"), rpath="/env")
        monkeypatch.setitem(checker.latest, "rules", found)
        checker.runs_by_itself("rules")

    judge("mc3", "avx2", "vml_avx2", "avx512", "vml_avx512")
    for needed in ("def", "vml_def", "core"):
        with pytest.raises(Mistake, match="from outside"):
            judge(needed)


@pytest.mark.slow
def test_the_folder_runs_on_a_bare_machine(folder):
    ran = on_a_bare_machine(folder, "bin/alarm", *shipped.READINGS)
    assert shipped.is_right(ran), ran.fault


@pytest.mark.slow
def test_the_build_folder_runs_only_here(built):
    assert shipped.is_right(run("env", "-i", built / "bin/alarm", *shipped.READINGS))
    assert "cannot open shared object" in on_a_bare_machine(built, "bin/alarm", 1).err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "words"),
    [([], "usage"), (["1", "1,5"], "'1,5' is not a number"), ([""], "'' is not a number")],
)
def test_the_program_explains_bad_readings(folder, arguments, words):
    ran = run(folder / "bin/alarm", *arguments, check=False)
    assert ran.status in (1, 2) and words in ran.err and not ran.out


@pytest.mark.slow
def test_the_program_takes_one_reading(folder):
    level = float(run(folder / "bin/alarm", shipped.READINGS[0]).out)
    assert level == pytest.approx(shipped.expected_levels()[0], abs=1e-3)


@pytest.mark.slow
@needs_qemu
@pytest.mark.parametrize("processor", ["Nehalem", "Haswell"])
def test_the_folder_runs_on_an_older_processor(folder, processor, tmp_path):
    """Both are Intel's, so MKL looks for faster kernels, and must make do with the folder's."""
    log = ["-E", "LD_DEBUG=libs", "-E", f"LD_DEBUG_OUTPUT={tmp_path}/log"]
    ran = emulated(processor, folder, *log)
    assert shipped.is_right(ran), ran.fault
    ours = [x for x in shipped.loaded(tmp_path) if x.name.startswith(("libmkl", "libtorch"))]
    assert {x.parent for x in ours} == {folder.resolve() / "lib"}


@pytest.mark.slow
@needs_qemu
@pytest.mark.skipif(
    not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="needs AVX2"
)
@pytest.mark.parametrize(
    ("options", "processor", "runs"),
    [
        ({"cpp.march": "x86-64-v2"}, "Nehalem", False),
        ({"cpp.simdlen": 1}, "Nehalem", False),
        ({"cpp.march": "x86-64-v3", "cpp.simdlen": 256}, "Haswell", True),
    ],
    ids=["march alone", "simdlen alone", "both, for AVX2"],
)
def test_a_package_needs_both_options(built, tmp_path, options, processor, runs):
    shutil.copytree(built / "bin", tmp_path / "bin")
    (package := tmp_path / "share/model.pt2").parent.mkdir()
    script = f"import model; model.compile_model({str(package)!r}, {options})"
    run(sys.executable, "-B", "-c", script, cwd=shipped.SOURCE)
    ran = emulated(processor, tmp_path)
    assert shipped.is_right(ran) if runs else ran.status == -signal.SIGILL, ran.fault
