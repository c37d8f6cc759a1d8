"""%%cpp --save."""

import subprocess
from pathlib import Path

import pytest
import torch

from tensortrail import UsageError

pytestmark = pytest.mark.any_torch


def follow_the_readme(folder):
    commands = (folder / "README.md").read_text().split("```")[1].removeprefix("sh")
    done = subprocess.run(["sh", "-ec", commands], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()[-1]


@pytest.mark.long
def test_a_saved_cell_builds_and_runs_by_itself_elsewhere(cpp, tmp_path):
    Path("inc").mkdir()
    Path("inc/factor.h").write_text("int factor();")
    Path("factor.cpp").write_text("int factor() { return MY_FACTOR; }")
    cell = """#include "factor.h"
auto y = x.t() * factor();
std::cout << y[2][1].item<int>() << " on " << std::getenv("TENSORTRAIL_DEVICE");"""
    line = '--in x --out y --flags "-I inc factor.cpp -DMY_FACTOR=3" --save "mon projet"'
    assert cpp(cell, line, x=torch.arange(6).view(2, 3)).out.startswith("15 on ")
    moved = Path("mon projet").rename(tmp_path / "déplacé ici")
    Path("factor.cpp").unlink()
    assert follow_the_readme(moved) == "15 on cpu"


def test_saving_again_updates_but_never_over_an_edit(cpp):
    for number in "12":
        cpp(f"int main() {{ return 0 * {number}; }}", "--save project")
    main = Path("project/main.cpp")
    assert main.read_text() == "int main() { return 0 * 2; }\n"
    main.write_text("mine")
    with pytest.raises(UsageError, match="kept your own main.cpp"):
        cpp("int main() {}", "--save project")
    assert main.read_text() == "mine"


def test_the_files_that_the_cell_reads_are_saved_and_those_it_writes_are_not(cpp):
    Path("data").mkdir()
    for name in ("data/1.txt", "data/unused.txt", "raw.bin"):
        Path(name).write_text("7")
    cell = """#include <fcntl.h>
#include <fstream>
int n;
std::ifstream("data/" + std::to_string(argc) + ".txt") >> n;
open("./raw.bin", O_RDONLY);
std::ofstream("result.txt") << n;
n"""
    assert cpp(cell, "--save project").out == "7\n"
    saved = {file.name for file in Path("project").rglob("*")}
    assert saved >= {"1.txt", "raw.bin", "display.h"} and not saved & {"unused.txt", "result.txt"}
