"""Lesson 12's own cells take their XPU and CUDA branches, on stand-ins, with nothing compiled.

The stand-in GPU computes on the CPU, and a small model takes ResNet-50's place.
"""

import contextlib
import functools
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from PIL import Image
from torch import nn

from tensortrail.course import lessons

CELLS = [cell.source for cell in lessons.find("12").read().cells if cell.cell_type == "code"]
ON_EACH_GPU = pytest.mark.parametrize("kind", ["xpu", "cuda"])

pytestmark = pytest.mark.any_torch


class Gpu(str):
    """torch reads it as "cpu". To the lesson it is the second GPU of its kind."""

    def __new__(cls, kind):
        self = super().__new__(cls, "cpu")
        self.type, self.index = kind, 1
        return self

    def __str__(self):
        return f"{self.type}:{self.index}"


class Lesson:
    def __init__(self, capsys):
        self.names, self.capsys = {}, capsys

    def __getitem__(self, name):
        return self.names[name]

    def run(self, *fragments):
        """Run the one cell that has each fragment, and return what they print."""
        self.capsys.readouterr()
        for fragment in fragments:
            [source] = [source for source in CELLS if fragment in source]
            exec(source.removeprefix("%load_ext tensortrail"), self.names)
        return self.capsys.readouterr().out


@pytest.fixture
def start(tmp_path, monkeypatch, capsys):
    """Run the lesson's first cells, down to the channels-last step, on a stand-in GPU."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    monkeypatch.setenv("KINETO_LOG_LEVEL", "6")

    def on(kind, real_bfloat16=False):
        backend = getattr(torch, kind)
        properties = SimpleNamespace(
            has_bfloat16_conversions=real_bfloat16, major=8 if real_bfloat16 else 7
        )
        monkeypatch.setattr(backend, "get_device_name", lambda device: f"GPU {device.index}")
        monkeypatch.setattr(backend, "get_device_properties", lambda device=None: properties)
        monkeypatch.setattr(backend, "current_device", lambda: 1)
        monkeypatch.setattr(torch.cuda, "_check_bf16_tensor_supported", lambda device: True)

        torch.manual_seed(0)
        layers = nn.Conv2d(3, 4, 8, stride=56), nn.Flatten(), nn.Linear(64, 1000)
        model, lesson = nn.Sequential(*layers).eval(), Lesson(capsys)
        lesson.run("%load_ext")
        lesson.names.update(
            device=lambda: Gpu(kind),
            model=model,
            on_cpu=model,
            names=[f"class {number}" for number in range(1000)],
            scores_of=lambda model, batch: model(batch).detach(),
            weights_file=lambda name: Path("weights"),
            compile_once=lambda *command, wait=True: lesson.names.update(compiling=command),
            benchmark=lambda cases, **_: dict.fromkeys(cases, 0.01),
            diagrams=SimpleNamespace(plot_batches=lambda seconds, device: print(*seconds)),
        )
        lesson.greeting = lesson.run("dev = device()")
        lesson.run('project("classifier")', "def pixels_of", "open_photo(None)", "def assert_right")
        lesson.run("def add_step")
        return lesson

    return on


@ON_EACH_GPU
def test_the_gpu_is_named_and_compiled_for(start, kind):
    lesson = start(kind)
    expected = "an Intel GPU: GPU 1" if kind == "xpu" else "cuda:1, which is not an XPU"
    assert expected in lesson.greeting
    assert str(lesson["compiling"][-2]) == f"{kind}:1"


@ON_EACH_GPU
def test_a_gpu_is_not_swapped_for_the_practice_device(start, kind):
    """sim takes over torch.accelerator, so it is loaded only after the GPU has been measured."""
    lesson = start(kind)
    lesson.run("gpu = dev if")
    assert lesson["gpu"] is lesson["dev"]
    _, loads_sim = (i for i, source in enumerate(CELLS) if 'device("sim")' in source)
    assert not any("benchmark(" in source or "profile(" in source for source in CELLS[loads_sim:])


@ON_EACH_GPU
def test_comparisons_allow_for_a_gpu_but_not_for_tf32(start, kind):
    lesson = start(kind)
    assert not torch.backends.cudnn.allow_tf32
    scores = lesson["model"](lesson["batch"]).detach()
    lesson["assert_right"](scores + 0.01)
    with pytest.raises(AssertionError):
        lesson["assert_right"](scores + 0.1)


def test_each_compared_cpp_cell_turns_tf32_off():
    compared = [source for source in CELLS if source.startswith("%%cpp ") and "--out" in source]
    assert len(compared) == 1
    assert all("setAllowTF32CuDNN(false)" in source for source in compared)


@ON_EACH_GPU
@pytest.mark.parametrize("real", [False, True])
def test_bfloat16_is_a_step_only_where_it_is_not_emulated(start, monkeypatch, kind, real):
    lesson, asked, autocast = start(kind, real), [], torch.autocast

    def on_the_cpu(device_type, dtype):
        asked.append(device_type)
        return autocast("cpu", dtype)

    monkeypatch.setattr(torch, "autocast", on_the_cpu)
    monkeypatch.setattr(torch, "get_device_module", lambda device: getattr(torch, device.type))
    monkeypatch.setattr(getattr(torch, kind), "is_available", lambda: True)
    monkeypatch.setattr(torch.version, kind, "12.6")  # torch 2.8 asks for it
    assert getattr(torch, kind).is_bf16_supported()  # torch's own answer, emulated or not
    printed = lesson.run("is_bf16_supported")
    assert ("bfloat16" in lesson["steps"]) == real
    if real:
        assert asked == [kind]
        assert lesson["steps"]["bfloat16"]().dtype == torch.bfloat16
    else:
        assert "left out" in printed


@ON_EACH_GPU
@pytest.mark.parametrize("device_times", [(0, 0), (1000, 3000)])
def test_the_profile_says_whose_times_it_has(start, monkeypatch, kind, device_times):
    events = [
        SimpleNamespace(key=key, self_cpu_time_total=host, self_device_time_total=on_device)
        for key, host, on_device in zip(
            ["aten::copy_", "aten::convolution"], [900, 100], device_times, strict=True
        )
    ]
    profiled = contextlib.nullcontext(SimpleNamespace(key_averages=lambda: events))
    monkeypatch.setattr(torch.profiler, "profile", lambda **_: profiled)
    first, *others = start(kind).run("key_averages").splitlines()
    if any(device_times):
        assert first.split() == ["aten::convolution", "3.0", "ms", "75%"]
    else:
        assert "These are the host's" in first
        assert others[0].split() == ["aten::copy_", "0.9", "ms", "90%"]


@ON_EACH_GPU
def test_the_model_is_compiled_and_the_package_loads_on_that_gpu(start, monkeypatch, kind):
    lesson, indices = start(kind), []

    def package(x):
        assert x.is_contiguous(memory_format=torch.channels_last)
        return lesson["model"](x)

    def load(path, device_index):
        indices.append(device_index)
        return package

    monkeypatch.setattr(torch._inductor, "aoti_load_package", load)
    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend="eager"))
    assert "a batch of two" in lesson.run("device_index=")
    assert indices == [1] and {"torch.compile", "package"} <= lesson["steps"].keys()


@ON_EACH_GPU
def test_a_gpu_is_timed_on_larger_batches(start, kind):
    lesson = start(kind)
    assert lesson.run("plot_batches").endswith(" 64\n")


def test_another_photograph_needs_only_its_own_cell_and_the_cpp(start):
    lesson = start("xpu")
    old = lesson["model"](lesson["batch"]).detach()
    lesson.names["open_photo"] = lambda _: Image.new("RGB", (300, 400), "white")
    lesson.run("open_photo(None)")
    lesson.names["from_package"] = old
    with pytest.raises(AssertionError, match="changed the photograph"):
        lesson.run("assert_right(from_package)")
    lesson.names["from_package"] = lesson["model"](lesson["batch"]).detach()
    assert "scores match" in lesson.run("assert_right(from_package)")
