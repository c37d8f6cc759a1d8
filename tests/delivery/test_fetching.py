"""Real downloads from conda-forge, with no conda tool."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tensortrail import RunError, cli
from tensortrail.cpp.building import toolchain

ROOT = Path(__file__).parents[2]
SMALL = "channels: [conda-forge]\ndependencies: [python=3.12, pip, hatchling, editables]\n"


def test_a_plain_python_sets_up_and_the_result_survives_a_move_offline(no_network, tmp_path):
    clone, programs = tmp_path / "clone", tmp_path / "bin"
    shutil.copytree(ROOT / "helpers", clone / "helpers")
    for name in ("lab", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, clone)
    (clone / "environment.yml").write_text(SMALL)
    programs.mkdir()
    (programs / "python3").symlink_to(Path(sys.executable).resolve())
    env = {key: value for key, value in os.environ.items() if not key.endswith("_EXE")}
    env["PATH"] = f"{programs}:/usr/sbin:/sbin:{os.defpath}"

    def lab(*before):
        # pip is a script, which names its Python by its whole path.
        command = [*before, clone / "lab", "run", "pip", "show", "tensortrail"]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0 and f"Location: {clone}/.lab/conda/" in done.stdout, done.stderr
        return done.stderr

    assert "py-rattler" in lab()
    clone = clone.rename(tmp_path / "moved")
    (clone / "environment.yml").write_text(SMALL.replace("pip,", "pip, no-such-package,"))
    said = lab(*no_network)
    assert "has moved" in said and "going on with that one" in said
    (pointer,) = clone.glob(".lab/conda/lib/python3.12/site-packages/*tensortrail*.pth")
    assert pointer.read_text() == str(clone / "helpers")


def test_the_fetched_clang_builds_on_the_systems_own_library(
    cpp, empty_cache, tiny_torch, monkeypatch
):
    monkeypatch.delenv("TENSORTRAIL_CXX", raising=False)
    monkeypatch.setattr(toolchain, "_conda_prefixes", list)
    real = shutil.which
    # A machine with the system's GCC, and no clang.
    monkeypatch.setattr(
        shutil, "which", lambda x, **how: real(x, **how) if x != "clang++" else None
    )
    monkeypatch.setenv("PATH", os.defpath)
    cell = "#include <torch/torch.h>\n#include <iostream>\nint main() { std::cout << __GLIBCXX__; }"
    assert toolchain.wants_clang()
    with_gcc = cpp(cell).out

    assert cli.main(["compiler"]) == 0 and not toolchain.wants_clang()
    assert Path(toolchain.current().compiler).is_relative_to(empty_cache)
    assert cpp(cell).out == with_gcc and list(empty_cache.glob("builds/*/unit.pcm"))
    openmp = "#include <omp.h>\nint main() { return omp_get_max_threads() < 1; }"
    assert cpp(openmp, "--flags -fopenmp") == ("", "")
    with pytest.raises(RunError, match="(?s)heap-use-after-free.*at line 2"):
        cpp("int main() { int* p = new int; delete p; return *p; }", "--sanitize")
