"""tensortrail doctor --device."""

import getpass
import json
import os
import shutil
import subprocess
import sys
import time
import types
from unittest import mock

import pytest
import torch

from tensortrail import cli, device
from tensortrail.content.tools import device_work
from tensortrail.course import tracks
from tensortrail.doctor import device_checks, machine

pytestmark = pytest.mark.any_torch

TOPICS = ["hardware", "copies", "timing", "cell", "traced", "compiled", "cmake", "mpi", "sycl"]
ALL_WELL = dict.fromkeys(TOPICS, "ok") | ({} if shutil.which("mpifort") else {"mpi": "note"})
ALL_WELL |= {"sycl": "note"} if tracks.lacking("sycl") else {}
CPU, XPU, CUDA = (types.SimpleNamespace(type=kind) for kind in ("cpu", "xpu", "cuda"))

# As sitecustomize.py, this spoils each check's process in another way.
BAD_DRIVER = """
import getpass, os, signal, sys, time
topic = sys.orig_argv[-2]
if topic == "hardware":
    print("the driver's last words", flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
if topic == "cell":
    os._exit(0)
if topic in ("timing", "traced", "compiled", "cmake", "mpi", "sycl"):
    import torch
    def fail(*arguments, **options):
        raise RuntimeError(
            f"cannot read {os.path.expanduser('~')}/x\\ng++ -O3\\n"
            f"/tmp/torchinductor_{getpass.getuser()}/a.cpp: fatal error: no ze_api.h"
        )
    torch.manual_seed = fail
"""


def statuses_on(name, **settings):
    command = [sys.executable, "-m", "tensortrail", "doctor", "--device", "--json"]
    variables = {**os.environ, "TENSORTRAIL_DEVICE": name, **settings}
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    report = json.loads(done.stdout)
    assert done.returncode == 0 and report["ok"], done.stdout
    return {each["topic"]: each["status"] for each in report["findings"][-len(TOPICS) :]}


@pytest.mark.long
def test_every_check_passes_on_the_lessons_device():
    name = str(device())
    assert statuses_on("cpu" if "sim" in name else name) == ALL_WELL


@pytest.mark.long
def test_on_a_second_sim_with_no_float64_inductor_is_a_note_and_the_rest_pass():
    statuses = statuses_on("sim:1", TENSORTRAIL_SIM_DEVICES="2", TENSORTRAIL_SIM_FP64="0")
    assert statuses == ALL_WELL | {"compiled": "note"}


@pytest.mark.long
def test_a_crash_or_an_error_stops_no_other_check(monkeypatch, tmp_path, capsys):
    (tmp_path / "sitecustomize.py").write_text(BAD_DRIVER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("LOGNAME", "someone")
    monkeypatch.setattr(machine, "examine", list)
    assert cli.main(["doctor", "--device"]) == 1
    report = capsys.readouterr().out
    found = [line.split()[:2] for line in report.splitlines() if line.startswith(("ok", "fault"))]
    assert found == [["ok" if topic == "copies" else "fault", topic] for topic in TOPICS]
    assert "SIGKILL" in report and "last words" in report and "exited with status" in report
    assert "cannot read ~/x" in report and "torchinductor_USER/a.cpp: fatal error" in report
    assert "someone" not in report and "g++ -O3" not in report
    assert report.startswith("```text\nTensor Trail") and report.endswith("```\n")


def test_a_check_that_hangs_is_stopped(monkeypatch, tmp_path):
    hang = "import resource, time; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); time.sleep(99)"
    (tmp_path / "sitecustomize.py").write_text(hang)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(device_checks, "_SECONDS", 1)
    finding = device_checks._in_a_child("copies")
    assert finding.status == "fault" and "timed out after 1 s" in finding.detail


def test_an_mpi_that_cannot_be_used_is_a_note(monkeypatch, tmp_path):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    status, detail = device_work._mpi(CPU, tmp_path)
    assert status == "note" and "apt install gfortran" in detail


def test_with_no_icpx_sycl_is_not_tried(monkeypatch, tmp_path):
    monkeypatch.setattr(shutil, "which", lambda name, path=None: None)
    status, detail = device_work._sycl(CPU, tmp_path)
    assert status == "note" and detail.startswith("not tried: it needs icpx")


@pytest.mark.long
def test_a_benchmark_that_does_not_wait_is_a_fault(monkeypatch, tmp_path):
    no_wait = "from tensortrail.devices import timing; timing._synchronize = list"
    (tmp_path / "sitecustomize.py").write_text(no_wait)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    finding = device_checks._in_a_child("timing")
    assert finding.status == "fault" and "still had work" in finding.detail


@pytest.mark.parametrize(("waits", "status"), [(True, "ok"), (False, "fault")])
def test_a_gpu_is_timed_after_sim_has_been_registered(monkeypatch, tmp_path, waits, status):
    steps, x = [], mock.MagicMock(device=XPU)
    x.__matmul__.side_effect = lambda _: (steps.append("product"), time.sleep(0.02))
    stream = types.SimpleNamespace(query=lambda: steps[-1] == "wait")
    monkeypatch.setattr(device_work, "device", steps.append)
    monkeypatch.setattr(torch.Tensor, "to", lambda _, where: x if where is XPU else None)
    monkeypatch.setattr(torch.xpu, "is_initialized", lambda: waits)
    monkeypatch.setattr(torch.xpu, "synchronize", lambda: steps.append("wait"))
    monkeypatch.setattr(torch.xpu, "current_stream", lambda _: stream)
    assert device_work._timing(XPU, tmp_path)[0] == status and steps[0] == "sim"


def test_nothing_runs_on_a_device_that_cannot_be_used(monkeypatch):
    monkeypatch.setenv("TENSORTRAIL_DEVICE", "xpu:99")
    last = device_checks.examine()[-1]
    assert last.status == "note" and "nothing ran" in last.detail


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/lustre/al/.cache, 2 GB", "~/.cache, 2 GB"),
        ("/lustre/algebra/al/x", "/lustre/algebra/USER/x"),
        ("/mnt/c/Users/Al.Lee/x and /home/other", "/mnt/c~/x and ~"),
        ("total of all", "total of all"),
    ],
)
def test_the_report_names_nobody(monkeypatch, text, shown):
    monkeypatch.setenv("HOME", "/lustre/al")
    monkeypatch.setattr(getpass, "getuser", lambda: "al")
    assert device_checks._anonymous(text) == shown


def as_tf32(x):
    """Cut to ten bits of fraction, which is worse than rounding."""
    return (x.view(torch.int32) & ~0x1FFF).view(torch.float32)


def test_tf32_passes_only_on_a_gpu_and_a_wrong_result_nowhere():
    torch.manual_seed(0)
    model, x, expected = device_work._example("cpu")
    for layer in (each for each in model if isinstance(each, torch.nn.Conv2d | torch.nn.Linear)):
        layer.weight.copy_(as_tf32(layer.weight))
        layer.register_forward_pre_hook(lambda _, inputs: as_tf32(inputs[0]))

    def status(actual, dev):
        return device_work._compare("it", actual, expected, dev)[0]

    assert [status(model(x), dev) for dev in (CPU, XPU, CUDA)] == ["fault", "ok", "ok"]
    for wrong in (expected * 1.03, expected.flip(0), expected[:1], expected * torch.nan):
        assert status(wrong, CUDA) == "fault"


def stand_in_gpu(monkeypatch, dev, **properties):
    for name, function in {
        "get_device_properties": lambda _: types.SimpleNamespace(uuid="SERIAL", **properties),
        "current_device": lambda: 1,
        "device_count": lambda: 2,
        "is_bf16_supported": lambda including_emulation=True: including_emulation,
    }.items():
        monkeypatch.setattr(getattr(torch, dev.type), name, function)


def test_a_cuda_gpu_is_described_without_its_serial_number(monkeypatch, tmp_path):
    stand_in_gpu(monkeypatch, CUDA, name="T4", major=7, minor=5)
    status, detail = device_work._hardware(CUDA, tmp_path)
    assert status == "ok" and "SERIAL" not in detail
    assert "device 1 of 2 is current, name=T4, major=7, minor=5, native_bfloat16=False" in detail


@pytest.mark.parametrize(("fp64_in_cpp", "status"), [(False, "ok"), (True, "fault")])
def test_on_an_xpu_cpp_must_read_pythons_properties(monkeypatch, tmp_path, fp64_in_cpp, status):
    stand_in_gpu(monkeypatch, XPU, name="Arc", has_fp16=True, has_fp64=False, has_atomic64=True)
    read = torch.tensor([True, fp64_in_cpp, True])
    monkeypatch.setattr(device_work, "_from_cpp", lambda *arguments: read)
    assert device_work._hardware(XPU, tmp_path)[0] == status
