import json

import pytest
import torch

from tensortrail import cli, doctor
from tensortrail.cpp import clang, toolchain

pytestmark = pytest.mark.any_torch


def report(capsys):
    status = cli.main(["doctor", "--json"])
    return status, {each["topic"]: each for each in json.loads(capsys.readouterr().out)["findings"]}


def test_a_working_machine_passes(capsys):
    status, findings = report(capsys)
    assert status == 0 and findings["build"]["status"] == "ok"
    assert set(findings) == {"python", "torch", "devices", "compiler", "cache", "weights", "build"}


@pytest.mark.parametrize(
    ("variable", "value", "topic"),
    [("TENSORTRAIL_CXX", "no-such-c++", "compiler"), ("TENSORTRAIL_DEVICE", "xpu:99", "devices")],
)
def test_a_fault_exits_1_with_a_remedy(capsys, monkeypatch, variable, value, topic):
    monkeypatch.setenv(variable, value)
    status, findings = report(capsys)
    assert status == 1 and findings[topic]["status"] == "fault" and findings[topic]["remedy"]


def test_an_intel_gpu_beside_a_cpu_torch_is_noticed(capsys, monkeypatch, tmp_path):
    (tmp_path / "card0/device").mkdir(parents=True)
    (tmp_path / "card0/device/vendor").write_text("0x8086\n")
    monkeypatch.setattr(doctor, "_GRAPHICS", tmp_path)
    monkeypatch.setattr(torch.xpu, "is_available", lambda: False)
    monkeypatch.setattr(torch.xpu, "_is_compiled", lambda: False)
    status, findings = report(capsys)
    assert status == 0 and "no XPU support" in findings["devices"]["detail"]


@pytest.mark.parametrize(
    ("version", "status"), [("2.8.0a0+gitba56102", 0), ("2.10.0", 0), ("2.7.1+cpu", 1)]
)
def test_only_a_torchs_release_numbers_count(capsys, monkeypatch, version, status):
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion(version))
    assert report(capsys)[0] == status


def test_with_only_gcc_it_names_the_command_that_fetches_clang(monkeypatch):
    gcc = toolchain.find_program("g++")
    monkeypatch.delenv("TENSORTRAIL_CXX", raising=False)
    monkeypatch.setattr(toolchain, "find_program", lambda *names: gcc if "g++" in names else None)
    monkeypatch.setattr(clang, "fetched", lambda gcc: None)
    ((status, _, remedy),) = doctor._compiler()
    assert status == "note" and "`tensortrail compiler`" in remedy
