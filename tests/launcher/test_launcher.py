"""./lab's arguments, routes and tracks."""

import re
import shutil
from pathlib import Path

import pytest


def test_run_passes_arguments_and_status_and_keeps_stdout_clean(clone):
    result = clone.lab("run", "sh", "-c", 'printf "[%s]" "$@"; exit 7', "-", "a b", "--system")
    assert (result.stdout, result.returncode) == ("[a b][--system]", 7)
    assert "installing" in result.stderr


def test_set_up_is_a_line_a_step_and_its_log_shows_only_on_failure(clone):
    failed = clone.lab("run", "true", CONDA_STATUS="1").stderr
    assert "    solving" in failed and failed.endswith("conda.log\n")
    (line,) = clone.lab("run", "true").stderr.splitlines()
    assert line.startswith("lab: installing the course's environment")
    assert "solving" in clone.prefix().with_suffix(".log").read_text()
    assert clone.lab("run", "true").stderr == ""


def test_with_no_conda_tool_a_plain_python_installs_the_same_locks(clone):
    (clone.home / "bin/micromamba").unlink()
    assert clone.prefix().name == "conda" and clone.prefix("--track", "one").name == "track-one"
    assert [call.split("/")[-1] for call in clone.calls("rattler")] == [
        "environment.lock.yml",
        "environment.yml",
    ]
    assert sum("launcher/requirements.txt" in call for call in clone.calls("pip")) == 1


def test_a_conda_that_will_not_work_does_not_stop_the_set_up(clone):
    assert clone.prefix("--extras", UNUSABLE="1").name == "conda"
    installed = [Path(call).name for call in clone.calls("rattler")]
    assert installed == ["environment.lock.yml", "extras.lock.yml"]


@pytest.mark.parametrize("route", ["xpu", "system"])
def test_a_gpus_route_is_remembered_and_named_until_conda_is_opened(clone, route):
    def opened(*arguments):
        ran = clone.lab(*arguments, TORCH="2.9.0")
        return ran.stdout.split()[0], ran.stderr

    assert clone.prefix(f"--{route}", TORCH="2.9.0").name == route
    assert clone.prefix("--conda").name == "conda" and clone.prefix("--pip").name == "pip"
    assert clone.prefix("--track", "one").name == "track-one"
    name, said = opened()
    assert name == route and f"(--{route}), as last time" in said
    assert opened("--conda")[0] == "conda"
    assert opened() == ("conda", "lab: using conda-forge's torch, for the CPU\n")


def test_a_route_that_could_not_be_set_up_is_not_remembered(clone):
    assert clone.lab("--xpu", NOT_XPU="1").returncode == 1
    assert clone.prefix().name == "conda"


def test_a_first_run_mentions_an_intel_gpu(clone):
    script = f'case "$*" in *0x8086*/drm/*) exit "$NO_GPU";; esac; exec {shutil.which("grep")} "$@"'
    clone.add_program("grep", f"#!/bin/sh\n{script}")
    assert "--xpu" not in clone.lab(NO_GPU="1", CONDA_STATUS="1").stderr
    shutil.rmtree(clone.home / ".local")
    assert ["add --xpu" in clone.lab(NO_GPU="0").stderr for _ in range(2)] == [True, False]


def test_any_jupyter_that_it_runs_has_the_courses_settings_and_workspace(clone):
    said = clone.lab("run", "printenv", "JUPYTER_CONFIG_PATH", "TENSORTRAIL_WORK").stdout
    assert said.splitlines() == [
        f"{clone.root}/helpers/tensortrail/server/jupyter",
        f"{clone.root}/work",
    ]


def test_a_track_comes_from_conda_even_beside_a_pip_core(clone):
    assert clone.lab("--pip", "--track", "one").stdout.splitlines()[-1].startswith("pip []")
    assert clone.calls() == ["create track-one environment.yml"]


def test_trying_pip_does_not_displace_a_conda_environment(clone):
    assert [clone.prefix(*way).name for way in [(), ["--pip"], ()]] == ["conda", "pip", "conda"]


def test_apple_silicon_takes_pip_and_is_called_untested(clone):
    clone.pretend_to_be("Darwin", "arm64")
    assert clone.prefix().name == "pip" and "untested" in clone.lab("run", "true").stderr


def test_arm_linux_has_no_lock_and_solves_the_source(clone):
    clone.pretend_to_be("Linux", "aarch64")
    assert clone.prefix() and clone.calls() == ["create conda environment.yml"]


@pytest.mark.parametrize("route", ["--pip", "--xpu", "--system", "--newest"])
def test_clang_is_fetched_once_where_it_is_missing_and_offline_gcc_will_do(clone, route):
    machine = {"TORCH": "2.9.0", "ONLY_GCC": "1"}
    offline = clone.lab(route, "run", "true", OFFLINE="1", **machine)
    assert offline.returncode == 0 and "could not fetch clang" in offline.stderr
    assert "fetching clang" in clone.lab(route, "run", "true", **machine).stderr
    assert clone.lab(route, "run", "true", **machine).stderr == ""
    assert clone.calls("clang") == ["fetched"]


def test_nothing_installed_is_left_writable_by_others(clone):
    assert (clone.prefix(MODE="777") / "bin/python").stat().st_mode & 0o777 == 0o775


def test_the_environment_is_kept_out_of_a_path_with_a_space(clone):
    path = str(clone.prefix())
    assert path.startswith(f"{clone.home}/.local/share/tensortrail/") and " " not in path


def test_a_hopeless_platform_is_told_before_any_download(clone):
    clone.pretend_to_be("MINGW64_NT", "x86_64")
    result = clone.lab()
    assert result.returncode == 1 and "WSL2" in result.stderr and not clone.calls()


@pytest.mark.parametrize("arguments", [["tset"], ["--sys"], ["run"], ["lock", "all"]])
def test_a_wrong_command_shows_the_usage(clone, arguments):
    result = clone.lab(*arguments)
    assert result.returncode == 2 and "./lab test" in result.stderr and not clone.calls()


@pytest.mark.parametrize("version", ["", "2.7.1+cpu", "1.13.1"])
def test_system_without_a_recent_torch_says_so(clone, version):
    result = clone.lab("--system", "run", "true", TORCH=version)
    assert result.returncode == 1 and "needs torch 2.8" in result.stderr


@pytest.mark.parametrize("version", ["2.8.0a0+gitba56102", "2.10.0", "3.0.0.dev1"])
def test_system_keeps_the_sites_own_build(clone, version):
    assert clone.prefix("--system", TORCH=version).name == "system"
    assert f" torch=={version}" in clone.calls("pip")[0]


def test_xpu_takes_torch_from_its_own_index_and_never_tests_on_the_cpu_instead(clone):
    result = clone.lab("test", "-q", "--xpu", TENSORTRAIL_XPU_INDEX="file:///mirror")
    assert result.stdout.startswith("xpu [xpu] pytest") and "--xpu" not in result.stdout
    torch, course = clone.calls("pip")
    assert torch == "-m pip install --index-url file:///mirror torch torchvision"
    assert "--editable" in course and "index" not in course and not clone.calls()


@pytest.mark.parametrize(
    ("variables", "words"),
    [({"PIP_STATUS": "1"}, "name a mirror"), ({"NOT_XPU": "1"}, "not an XPU build")],
)
def test_xpu_explains_a_failed_install_and_tries_again(clone, variables, words):
    failed = clone.lab("--xpu", "run", "true", **variables)
    assert failed.returncode == 1 and words in failed.stderr
    assert "installing" in clone.lab("--xpu", "run", "true").stderr


def test_xpu_mentions_level_zeros_headers_only_where_they_are_missing(clone):
    clone.add_program(
        "g++", '#!/bin/sh\ncase "$*" in *level_zero/ze_api.h*) exit "${NO_ZE:-0}";; esac'
    )
    lacking = clone.lab("--xpu", NO_ZE="1")
    assert lacking.returncode == 0 and "libze-dev" in lacking.stderr
    assert "libze-dev" not in clone.lab("--xpu").stderr + clone.lab("--pip", NO_ZE="1").stderr


def test_xpu_mentions_ocloc_only_where_it_is_needed_and_missing(clone):
    for variables in ({}, {"TORCHINDUCTOR_XPU_KERNEL_FORMAT": "zebin"}):
        said = clone.lab("--xpu", **variables).stderr
        assert ("intel-ocloc" in said) != bool(shutil.which("ocloc"))
    assert "ocloc" not in clone.lab("--xpu", TORCHINDUCTOR_XPU_KERNEL_FORMAT="spv").stderr
    clone.add_program("ocloc", "")
    assert "ocloc" not in clone.lab("--xpu").stderr


@pytest.fixture
def with_sycl(clone):
    (clone.root / "notebooks/tracks/sycl").mkdir()
    pinned = (Path(__file__).parents[2] / "notebooks/tracks/sycl/environment.yml").read_text()
    (recipe := clone.root / "notebooks/tracks/sycl/environment.yml").write_text(pinned)

    def programs(*arguments, release="2025.3"):
        recipe.write_text(re.sub(r"(?<=dpcpp_linux-64=)\d+\.\d+", release, pinned))
        ran = clone.lab("--xpu", *arguments, "run", "sh", "-c", "echo $PATH")
        assert ran.returncode == 0, ran.stderr
        return [Path(folder) for folder in ran.stdout.strip().split(":")]

    return programs


def test_the_sycl_track_gets_the_xpu_wheels_and_their_own_icpx(clone, with_sycl):
    for release in ("2025.3", "2026.0"):
        wheels, compiler, *_ = with_sycl("--track", "sycl", release=release)
        assert wheels.parent.name == "xpu-sycl" and (compiler / "icpx").is_symlink()
        assert f"torch torchvision intel-sycl-rt=={release}.*" in (clone.home / "pip").read_text()
        assert clone.calls() == ["create xpu-icpx xpu-icpx.yml"]
        assert f"dpcpp_impl_linux-64={release}]" in compiler.parent.with_suffix(".yml").read_text()
    assert compiler in with_sycl("--track", "sycl", release="2026.0") and not clone.calls()
    assert compiler not in with_sycl()
    assert (clone.home / "pip").read_text().count("intel-sycl-rt") == 2  # the core takes the newest


@pytest.mark.parametrize(("own", "installs"), [("2025.3.1", 0), ("2025.2.0", 1), ("2025.30.0", 1)])
def test_an_icpx_on_the_path_is_used_only_if_it_matches(clone, with_sycl, own, installs):
    clone.add_program("icpx", f"#!/bin/sh\necho 'Intel(R) oneAPI DPC++/C++ Compiler {own} (x)'")
    with_sycl("--track", "sycl")
    assert len(clone.calls()) == installs


def test_a_failure_to_install_icpx_names_the_other_way(clone, with_sycl):
    failed = clone.lab("--xpu", "--track", "sycl", "run", "true", CONDA_STATUS="1")
    assert failed.returncode == 1 and "install oneAPI 20" in failed.stderr


def test_system_and_xpu_exclude_each_other(clone):
    assert "choose one" in clone.lab("--system", "--xpu").stderr


def test_a_track_gets_its_own_environment_and_a_kernel_in_the_cores_jupyter(clone):
    lines = clone.lab("--track", "two").stdout.splitlines()
    assert lines[0] == "track-two [two] tensortrail track two --prefix"
    assert lines[-1].startswith("conda [] tensortrail start")
    assert [call.split()[0] for call in clone.calls()] == ["create", "create"]


def test_all_goes_on_past_a_track_that_cannot_be_installed_and_then_fails(clone):
    result = clone.lab("test", "--all", BROKEN="one")
    assert [line.split(" pytest")[0] for line in result.stdout.splitlines()] == [
        "conda []",
        "track-two [two]",
    ]
    assert "no such package" in result.stderr and "could not install the one track" in result.stderr
    assert result.returncode == 1 and result.stderr.endswith("failed: one\n")


def test_a_failed_second_step_is_tried_again(clone):
    step = clone.root / "notebooks/tracks/one/after-install.sh"
    step.write_text('exit "$STEP"')
    assert clone.lab("run", "--track=one", "true", STEP="3").returncode == 3
    assert clone.lab("run", "--track=one", "true", STEP="0").returncode == 0
    assert [call.split()[0] for call in clone.calls()] == ["create", "create"]


@pytest.mark.parametrize("name", [["tow"], [""], [], ["../one"]])
def test_an_unknown_track_lists_the_real_ones(clone, name):
    result = clone.lab("test", "--track", *name)
    assert result.returncode == 1 and "one two" in result.stderr and not clone.calls()


def test_a_track_without_conda_or_python_fails_with_the_reason(clone):
    (clone.home / "bin/micromamba").unlink()
    for name in ["python", "python3", *(f"python3.{minor}" for minor in range(10, 15))]:
        clone.add_program(name, "#!/bin/sh\nexit 1")
    result = clone.lab("test", "--all")
    assert result.returncode == 1 and "no Python 3.10 or later" in result.stderr
