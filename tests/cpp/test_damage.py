"""A damaged cache or a full disk costs a rebuild, or an error that names the cause."""

import grp
import os
import pwd
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tensortrail import SetupError, cli
from tensortrail.cpp.building import build, cache, header_choice, toolchain
from tensortrail.system import folders

pytestmark = pytest.mark.any_torch

HELLO = '#include <cstdio>\nint main() { printf("hello"); }'
DAMAGE = {
    "emptied": lambda file: os.truncate(file, 0),
    "cut": lambda file: os.truncate(file, file.stat().st_size // 2),
    "zeroed": lambda file: file.write_bytes(bytes(file.stat().st_size)),
    "deleted": Path.unlink,
}
each_damage = pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)


@each_damage
@pytest.mark.parametrize("name", ["cell", "warnings", "inputs.json", "outputs.json"])
def test_a_damaged_program_is_built_again(cpp, empty_cache, damage, name):
    cell = HELLO.replace("int main() {", "[[nodiscard]] int f() { return 1; }\nint main() { f();")
    first = cpp(cell)
    (program,) = empty_cache.glob("builds/*/cell")
    damage(program.with_name(name))
    assert cpp(cell) == first and first.out == "hello"


def test_a_module_cut_in_half_is_built_again(new_kernel, tmp_path):
    cell = f'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{ m.attr("x") = 7; }} // {tmp_path}\n'
    DAMAGE["cut"](build.module("m", cell).build().path)
    kernel = new_kernel()
    assert not kernel.run(f"%%cpp_module m\n{cell}").error
    assert kernel.run("m.x").text == "7"


@each_damage
def test_damaged_headers_are_compiled_again(cpp, empty_cache, tiny_torch, damage):
    cell = "#include <torch/torch.h>\nint main() { return version() - '1'; }"
    cpp(cell)
    (compiled,) = empty_cache.glob("builds/*/unit.*[pg]c[mh]")
    damage(compiled)
    assert "Compiling <torch/torch.h>" in cpp(f"{cell} // edited").err
    unit = header_choice.choose(toolchain.current(), cell, [])
    assert unit.folder != compiled.parent and not compiled.parent.exists()


def test_damage_in_the_shared_cache_is_passed_over(cpp, empty_cache, monkeypatch, tmp_path):
    cpp(HELLO)
    (program,) = empty_cache.glob("builds/*/cell")
    DAMAGE["cut"](program)
    monkeypatch.setenv("TENSORTRAIL_SHARED_CACHE", str(empty_cache))
    monkeypatch.setenv("TENSORTRAIL_CACHE", str(tmp_path / "own"))
    assert cpp(HELLO).out == "hello" and program.exists()


def test_doctor_reports_damage_and_always_builds(cpp, empty_cache, tiny_torch, capsys, monkeypatch):
    monkeypatch.setattr(toolchain, "has_torch", lambda: False)  # so its program is plain C++
    cpp(HELLO)
    (program,) = empty_cache.glob("builds/*/cell")
    DAMAGE["emptied"](program)
    assert cli.main(["doctor"]) == 0
    assert "damaged builds in the cache: 1" in capsys.readouterr().out and not program.exists()
    broken = toolchain.Compilation(False, "the compiler is broken", [])
    monkeypatch.setattr(toolchain.Toolchain, "call", lambda *_: broken)
    assert cli.main(["doctor"]) == 1


def test_a_program_that_may_not_run_is_not_blamed(cpp, empty_cache):
    cpp(HELLO)
    (program,) = empty_cache.glob("builds/*/cell")
    program.chmod(0o644)
    with pytest.raises(SetupError, match="noexec"):
        cpp(HELLO)


ON_A_SMALL_DISK = """
import os, shutil
from IPython.core.interactiveshell import InteractiveShell
from tensortrail import SetupError, cli, project
shell = InteractiveShell.instance()
shell.run_line_magic("load_ext", "tensortrail")
disk = os.environ["DISK"]

def leave(free):
    open(f"{disk}/filler", "wb").close()
    open(f"{disk}/filler", "wb").write(bytes(shutil.disk_usage(disk).free - free))

def cpp(line, cell):
    try:
        shell.run_cell_magic("cpp", line, cell)
    except SetupError as error:
        print(error)
"""


@pytest.fixture
def on_a_small_disk(tmp_path):
    """Run Python with a real 16 MB disk of its own, and return the lines that it printed."""
    unshare = ["unshare", "--mount", "--map-root-user"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("cannot make a mount namespace")

    def run(code, variable="DISK", options="rw"):
        (disk := tmp_path / "disk").mkdir()
        mount = f'mount -t tmpfs -o size=16m,mode=700,{options} none "$DISK" && exec "$@"'
        script = ON_A_SMALL_DISK + textwrap.dedent(code)
        command = [*unshare, "sh", "-c", mount, "-", sys.executable, "-c", script]
        env = {**os.environ, "DISK": str(disk), variable: str(disk)}
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run


def test_a_full_cache_is_named_whichever_step_meets_it(on_a_small_disk):
    code = """
    cpp("", "int main() {}")
    for free in (0, 4_100, 9_000, 20_000):
        leave(free)
        cpp("", f"char data[30000] = {{1}}; int main() {{ return 0 * {free}; }}")
    """
    said = on_a_small_disk(code, "TENSORTRAIL_CACHE")
    assert len(said) == 4
    assert all("No space left" in line and "Set TENSORTRAIL_CACHE" in line for line in said)


def test_a_full_temporary_folder_is_named(on_a_small_disk):
    code = """
    import torch
    shell.user_ns["x"] = torch.ones(5_000_000)
    cpp("--in x", ";")
    cpp("--out y", "auto y = torch::ones({5'000'000});")
    leave(0)
    cpp("", "int main() {}")
    """
    said = on_a_small_disk(code, "TMPDIR")
    assert len(said) == 3 and all("No space left" in line and "TMPDIR" in line for line in said)


def test_a_project_in_a_read_only_folder_says_so(on_a_small_disk):
    code = """
    os.chdir(disk)
    try:
        project("smooth")
    except SetupError as error:
        print(error)
    """
    (said,) = on_a_small_disk(code, options="ro")
    assert "Read-only file system" in said and "Move this notebook" in said


@pytest.mark.parametrize("variable", ["TENSORTRAIL_CACHE", "TENSORTRAIL_SHARED_CACHE"])
@pytest.mark.parametrize("inside", ["", "builds"])
def test_a_cache_that_anyone_can_write_is_refused(cpp, empty_cache, monkeypatch, variable, inside):
    cpp(HELLO)
    empty_cache.chmod(0o755)
    (empty_cache / inside).chmod(0o777)
    monkeypatch.setenv("TENSORTRAIL_CACHE", "own")
    monkeypatch.setenv(variable, str(empty_cache))
    with pytest.raises(SetupError, match=f"Another user can write .* Set {variable} "):
        cpp(HELLO)


@pytest.mark.parametrize("members", [[], ["classmate"]])
def test_a_group_may_write_the_cache_only_if_it_is_ones_own(empty_cache, monkeypatch, members):
    folders.cache().chmod(0o775)
    group = grp.struct_group((pwd.getpwuid(os.geteuid()).pw_name, "", 0, members))
    monkeypatch.setattr(grp, "getgrgid", lambda number: group)
    if members:
        with pytest.raises(SetupError, match="Another user"):
            folders.cache()
    else:
        assert folders.cache() == empty_cache


def test_another_users_cache_is_refused(empty_cache, monkeypatch):
    if folders.cache().stat().st_uid == 0:
        os.chown(empty_cache, 61001, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: 61001)
    with pytest.raises(SetupError, match="Another user"):
        folders.cache()


def test_a_careless_umask_opens_nothing(cpp, empty_cache):
    usual = os.umask(0)
    try:
        cpp(HELLO)
    finally:
        os.umask(usual)
    assert [path for path in empty_cache.rglob("*") if path.stat().st_mode & 0o022] == []
    assert cpp(HELLO).out == "hello" and cache.damaged(empty_cache) == []
