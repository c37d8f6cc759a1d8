"""./lab, with stand-ins for conda and uname, so that nothing is downloaded."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CONDA = """#!/bin/sh
echo "$2" >>"$HOME/calls"; echo solving
mkdir -p "$4/bin"; printf '#!/bin/sh\\n' >"$4/bin/python"; chmod +x "$4/bin/python"
exit "${CONDA_STATUS:-0}"
"""


class Clone:
    def __init__(self, home):
        self.home, self.root = home, home / "mon dépôt"
        self.root.mkdir()
        (home / "bin").mkdir()
        for name in ("lab", "environment.yml", "pyproject.toml"):
            shutil.copy(ROOT / name, self.root)
        self.add_program("micromamba", CONDA)

    def add_program(self, name, text):
        (self.home / "bin" / name).write_text(text)
        (self.home / "bin" / name).chmod(0o755)

    def lab(self, *arguments, **variables):
        env = {"HOME": str(self.home), "PATH": f"{self.home}/bin:{os.defpath}", **variables}
        command = [self.root / "lab", *arguments]
        return subprocess.run(command, env=env, cwd=self.home, capture_output=True, text=True)

    def installs(self):
        calls = self.home / "calls"
        return calls.read_text().split() if calls.exists() else []


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path)


def test_run_passes_arguments_and_status_and_keeps_stdout_clean(clone):
    result = clone.lab("run", "sh", "-c", 'printf "[%s]" "$@"; exit 7', "-", "a b", "--system")
    assert (result.stdout, result.returncode) == ("[a b][--system]", 7)
    assert "solving" in result.stderr


def test_set_up_happens_once_resumes_and_follows_the_environment_file(clone):
    assert clone.lab("run", "true", CONDA_STATUS="1").returncode == 1
    for _ in range(2):
        assert clone.lab("run", "true").returncode == 0
    assert clone.installs() == ["create", "create"]
    with open(clone.root / "environment.yml", "a") as file:
        file.write("  - tqdm\n")
    assert clone.lab("run", "true").returncode == 0
    assert clone.installs() == ["create", "create", "update"]


def test_nothing_installed_is_left_writable_by_others(clone):
    clone.add_program("micromamba", CONDA.replace("chmod +x", "chmod 777"))
    mode = clone.lab("run", "sh", "-c", 'ls -l "$(command -v python)"').stdout
    assert mode.startswith("-rwxrwxr-x")


def test_the_environment_is_kept_out_of_a_path_with_a_space(clone):
    path = clone.lab("run", "sh", "-c", "command -v python").stdout
    assert path.startswith(f"{clone.home}/.local/share/tensortrail/") and " " not in path


def test_a_hopeless_platform_is_told_before_any_download(clone):
    clone.add_program("uname", "#!/bin/sh\necho MINGW64_NT")
    result = clone.lab()
    assert result.returncode == 1 and "WSL2" in result.stderr and not clone.installs()


@pytest.mark.parametrize("arguments", [["tset"], ["--sys"], ["run"]])
def test_a_wrong_command_shows_the_usage(clone, arguments):
    result = clone.lab(*arguments)
    assert result.returncode == 2 and "./lab test" in result.stderr and not clone.installs()


def test_system_without_torch_says_so(clone):
    clone.add_program("python3", '#!/bin/sh\ncase "$2" in *torch*) exit 1;; esac')
    result = clone.lab("--system", "run", "true")
    assert result.returncode == 1 and "needs torch 2.8" in result.stderr


# Its venv's Python is itself, and it records what pip would be asked for.
PYTHON = """#!/bin/sh
case "$2" in
  venv) mkdir -p "$3/bin"; cp "$0" "$3/bin/python" ;;
  pip) echo "$*" >>"$HOME/pip"; exit "${PIP_STATUS:-0}" ;;
  *_is_compiled*) exit "${NOT_XPU:-0}" ;;
  pytest) echo "$TENSORTRAIL_DEVICE $*" ;;
esac
"""


def test_xpu_takes_torch_from_its_own_index_and_never_tests_on_the_cpu_instead(clone):
    clone.add_program("python3", PYTHON)
    result = clone.lab("test", "-q", "--xpu", TENSORTRAIL_XPU_INDEX="file:///mirror")
    assert result.stdout.startswith("xpu -m pytest --nbval") and "--xpu" not in result.stdout
    torch, course = (clone.home / "pip").read_text().splitlines()
    assert torch == "-m pip install --index-url file:///mirror torch torchvision"
    assert "--editable" in course and "index" not in course and not clone.installs()


@pytest.mark.parametrize(
    ("variables", "words"),
    [({"PIP_STATUS": "1"}, "name a mirror"), ({"NOT_XPU": "1"}, "not an XPU build")],
)
def test_xpu_explains_a_failed_install_and_tries_again(clone, variables, words):
    clone.add_program("python3", PYTHON)
    failed = clone.lab("--xpu", "run", "true", **variables)
    assert failed.returncode == 1 and words in failed.stderr
    assert "installing" in clone.lab("--xpu", "run", "true").stderr


def test_system_and_xpu_exclude_each_other(clone):
    assert "choose one" in clone.lab("--system", "--xpu").stderr


@pytest.fixture
def with_tracks(clone):
    """Two tracks, and environments whose Python says where it is and what it was asked."""
    for name in ("one", "two"):
        (clone.root / "notebooks/tracks" / name).mkdir(parents=True)
        (clone.root / "notebooks/tracks" / name / "environment.yml").write_text(name)
    (clone.root / "classroom").mkdir()
    (clone.root / "classroom/extras.yml").touch()
    python = 'echo "$(basename "${0%%/bin/python}") [$TENSORTRAIL_TRACK] $2 $3 $4 $5"'
    script = CONDA.replace("'#!/bin/sh\\n'", f"'#!/bin/sh\\n{python}\\n'")
    fail = 'case "$6" in */${BROKEN:-none}/*) echo no such package; exit 1;; esac\nexit '
    clone.add_program("micromamba", script.replace("exit ", fail))
    return clone


def test_a_track_gets_its_own_environment_and_a_kernel_in_the_cores_jupyter(with_tracks):
    lines = with_tracks.lab("--track", "two").stdout.splitlines()
    assert lines[0] == "track-two [two] tensortrail track two --prefix"
    assert lines[-1].startswith("conda [] tensortrail start")
    assert with_tracks.installs() == ["create", "create"]


def test_all_goes_on_past_a_track_that_cannot_be_installed_and_then_fails(with_tracks):
    result = with_tracks.lab("test", "--all", BROKEN="one")
    assert [line.split(" pytest")[0] for line in result.stdout.splitlines()] == [
        "conda []",
        "track-two [two]",
    ]
    assert "no such package" in result.stderr and "could not install the one track" in result.stderr
    assert result.returncode == 1 and result.stderr.endswith("failed: one\n")


def test_a_failed_second_step_is_tried_again(with_tracks):
    step = with_tracks.root / "notebooks/tracks/one/after-install.sh"
    step.write_text('exit "$STEP"')
    assert with_tracks.lab("run", "--track=one", "true", STEP="3").returncode == 3
    assert with_tracks.lab("run", "--track=one", "true", STEP="0").returncode == 0
    assert with_tracks.installs() == ["create", "create"]


@pytest.mark.parametrize("name", [["tow"], [""], [], ["../one"]])
def test_an_unknown_track_lists_the_real_ones(with_tracks, name):
    result = with_tracks.lab("test", "--track", *name)
    assert result.returncode == 1 and "one two" in result.stderr and not with_tracks.installs()


def test_a_track_without_conda_fails_with_the_reason(with_tracks):
    (with_tracks.home / "bin" / "micromamba").unlink()
    result = with_tracks.lab("test", "--all")
    assert result.returncode == 1 and "--system" in result.stderr


@pytest.mark.parametrize("extras", ["", "1"])
def test_the_extras_bring_in_the_delivery_tests(extras):
    if extras and not importlib.util.find_spec("playwright"):
        pytest.skip("the extras are not installed")
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "--ignore-glob=tests/test_*"]
    env = {**os.environ, "TENSORTRAIL_EXTRAS": extras}
    listed = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True).stdout
    assert "collected" in listed and "error" not in listed.splitlines()[-1]
    assert ("tests/delivery/test_hub.py::" in listed) == bool(extras)
