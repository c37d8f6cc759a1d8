"""The course, installed outside the checkout. torch and the rest are borrowed from this Python."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tensortrail.course import edition, projects
from tensortrail.system import folders

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]
ALONE = """
import sys, nbformat, tensortrail
from tensortrail.course import refresh
assert tensortrail.__file__.startswith(sys.prefix)
notebook = nbformat.read(sys.argv[1], 4)
last = "import tensortrail; print(tensortrail.__file__); solution('13.interior')"
notebook.cells.append(nbformat.v4.new_code_cell(last))
refresh.execute(notebook)
print(notebook.cells[-1].outputs)
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, so that uncommitted work is tested too."""
    folder = tmp_path_factory.mktemp("repository")
    run("git", "init", cwd=folder)
    run("git", f"--git-dir={folder}/.git", f"--work-tree={ROOT}", "add", ".", cwd=ROOT)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in ([*author, "commit", "--no-gpg-sign", "-m", "All"], ["checkout", "."]):
        run("git", *step, cwd=folder)
    return folder


@pytest.mark.parametrize("way", ["wheel", "git", pytest.param("lesson", marks=pytest.mark.slow)])
def test_an_install_has_the_whole_course(way, repository, tmp_path):
    source = f"git+{repository.as_uri()}"
    if way != "git":
        run(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, repository)
        (source,) = tmp_path.glob("tensortrail-*.whl")
    prefix = tmp_path / "venv"
    venv.create(prefix, symlinks=True)
    python = prefix / "bin" / "python"
    (packages,) = prefix.glob("lib/python*.*/site-packages")
    # A path in a .pth file brings no .pth files of its own, so not the checkout's.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run(*PIP, "--python", python, "install", "--ignore-installed", *OFFLINE, source)
    for file in (ROOT / "helpers/tensortrail/notebook/editor/extension").iterdir():
        installed = prefix / "share/jupyter/labextensions/tensortrail" / file.name
        assert installed.read_bytes() == file.read_bytes()

    env = {**os.environ, "PATH": f"{prefix}/bin:{os.environ['PATH']}", "JUPYTER_PATH": ""}
    run(prefix / "bin" / "tensortrail", "start", "--no-lab", cwd=tmp_path, env=env)
    assert all((tmp_path / "work" / name).read_bytes() == data for name, data in edition.files())
    course = folders.notebooks()
    shipped = [*projects.files(), *course.glob("tracks/*/*.*")]
    shipped += [x for x in course.glob("**/exercises/**/*.*") if x.suffix != ".pyc"]
    for file in shipped:
        assert (packages / "tensortrail/notebooks" / file.relative_to(course)).exists(), file

    if way == "lesson":  # one notebook in an empty folder, with a project and a C++ exercise
        lesson = tmp_path / "work" / "13_inside_a_simulation.ipynb"
        said = run(python, "-c", ALONE, lesson, cwd=tmp_path, env=env)
        assert str(packages) in said and "Solution to 13.interior" in said
