"""device() and benchmark()."""

import itertools

import pytest
import torch

from tensortrail import SetupError, UsageError, benchmark, device
from tensortrail.devices import timing

pytestmark = pytest.mark.any_torch


@pytest.fixture
def pretend(monkeypatch):
    """Only the choice is tested here: no work is done on these devices."""

    def set_counts(**counts):
        monkeypatch.delenv("TENSORTRAIL_DEVICE", raising=False)
        for kind, count in counts.items():
            monkeypatch.setattr(getattr(torch, kind), "is_available", lambda n=count: n > 0)
            monkeypatch.setattr(getattr(torch, kind), "device_count", lambda n=count: n)

    return set_counts


@pytest.mark.parametrize(("xpu", "cuda", "chosen"), [(1, 1, "xpu"), (0, 1, "cuda"), (0, 0, "cpu")])
def test_the_order_of_preference(pretend, xpu, cuda, chosen):
    pretend(xpu=xpu, cuda=cuda)
    assert device() == torch.device(chosen)


def test_a_missing_device_is_an_error_never_a_fallback(pretend, monkeypatch):
    pretend(xpu=0, cuda=1)
    monkeypatch.setenv("TENSORTRAIL_DEVICE", "XPU")
    with pytest.raises(SetupError, match="TENSORTRAIL_DEVICE=xpu.* XPU build of torch"):
        device()
    with pytest.raises(SetupError, match="finds 1 cuda"):
        device("cuda:1")
    with pytest.raises(UsageError, match="the devices are"):
        device("gpu")
    assert device("cpu") == torch.device("cpu")


def test_benchmark_warms_up_interleaves_and_waits_for_the_device(monkeypatch):
    clock, queued, calls = [0.0], [], []

    def launch(name, seconds):
        queued.append(seconds if name in calls else 100)  # a first call is slow
        calls.append(name)

    def synchronize():
        clock[0] += sum(queued)
        queued.clear()

    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.accelerator, "synchronize", synchronize)
    result = benchmark({"a": lambda: launch("a", 0.5), "<b>": lambda: launch("b", 0.001)}, rounds=3)
    assert dict(result) == pytest.approx({"a": 0.5, "<b>": 0.001})
    assert [name for name, _ in itertools.groupby(calls)] == ["a", "b"] * 4
    assert "500×" in repr(result) and "&lt;b&gt;" in result._repr_svg_()


def test_benchmark_refuses_a_result_in_place_of_a_callable():
    with pytest.raises(UsageError, match="lambda"):
        benchmark({"sum": torch.ones(2).sum()})
