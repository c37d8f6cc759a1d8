"""A track, seen from the core's environment."""

import json
import sys
from types import SimpleNamespace

import pytest
import torch
from jupyter_client import run_kernel

from tensortrail import SetupError, cli
from tensortrail.course import lessons, tracks
from tensortrail.cpp.building import toolchain


@pytest.mark.parametrize(
    "lesson", [x for x in lessons.every() if x.track], ids=lambda lesson: lesson.name
)
def test_a_lesson_opened_in_the_wrong_kernel_says_what_to_run(lesson, kernel):
    track = lesson.track
    if not tracks.lacking(track):
        pytest.skip(f"this Python has what the {track} track needs")
    error = kernel.run(lesson.read().cells[1].source).error
    assert f"`./lab --track {track}`" in error and "Traceback" not in error


def test_sycl_without_its_compiler_says_what_to_run(cpp, monkeypatch):
    real = toolchain.find_program
    monkeypatch.setattr(toolchain, "find_program", lambda *n: real(*(x for x in n if x != "icpx")))
    with pytest.raises(SetupError, match="--track sycl"):
        cpp("sycl::queue queue;", "--sycl")


def test_a_kernel_is_added_only_if_the_track_can_run(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(tracks, "lacking", lambda track: ["icpx"])
    assert cli.main(["track", "sycl", "--prefix", str(tmp_path)]) == 1
    assert "lacks icpx" in capsys.readouterr().err and not list(tmp_path.iterdir())
    monkeypatch.setattr(tracks, "lacking", lambda track: [])
    assert cli.main(["track", "sycl", "--prefix", str(tmp_path)]) == 0
    spec = json.loads((tmp_path / "share/jupyter/kernels/tensortrail-sycl/kernel.json").read_text())
    assert spec["argv"][0] == sys.executable and spec["env"]["TENSORTRAIL_TRACK"] == "sycl"


@pytest.mark.long
def test_a_tracks_kernel_starts_with_the_magics_and_without_torch(tmp_path, monkeypatch):
    monkeypatch.setattr(tracks, "lacking", lambda track: [])
    tracks.add_kernel("sycl", tmp_path)
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "share/jupyter"))
    with run_kernel(kernel_name="tensortrail-sycl") as client:
        shown = []
        started = (
            "import sys; assert get_ipython().find_cell_magic('cpp') and 'torch' not in sys.modules"
        )
        for code in [started, "%load_ext tensortrail"]:
            reply = client.execute_interactive(code, output_hook=shown.append, timeout=300)
            assert reply["content"]["status"] == "ok"
    assert not [message for message in shown if message["msg_type"] == "stream"]


def test_a_kernel_keeps_the_programs_that_the_launcher_added(tmp_path, monkeypatch):
    monkeypatch.setattr(tracks, "lacking", lambda track: [])
    monkeypatch.setenv("TENSORTRAIL_PROGRAMS", "/else$where")
    tracks.add_kernel("sycl", tmp_path)
    spec = json.loads((tmp_path / "share/jupyter/kernels/tensortrail-sycl/kernel.json").read_text())
    assert spec["env"]["PATH"].endswith(":/else$$where:${PATH}")


@pytest.mark.parametrize(
    ("built_with", "icpx", "refused"),
    [
        (None, "2026.0.0", False),
        ("20250302", "2025.3.1", False),
        ("20250302", "2025.2.0", True),
        ("20250302", "2026.0.0", True),
        ("20260000", "2026.0.1", False),
    ],
)
def test_sycl_refuses_an_icpx_whose_libsycl_is_not_torchs(
    tmp_path, monkeypatch, built_with, icpx, refused
):
    (tmp_path / "version.py").write_text(f"xpu = {built_with!r}")
    monkeypatch.setattr(torch, "__spec__", SimpleNamespace(origin=tmp_path / "__init__.py"))
    (tmp_path / "icpx").write_text(f"#!/bin/sh\necho 'Intel(R) oneAPI DPC++/C++ Compiler {icpx}'")
    (tmp_path / "icpx").chmod(0o755)
    monkeypatch.setattr(toolchain, "find_program", lambda *names: str(tmp_path / "icpx"))
    said = "".join(tracks.lacking("sycl"))
    assert bool(said) == refused
    assert not refused or ("icpx 2025.3, whose" in said and f"found icpx {icpx[:6]};" in said)


def test_warm_sends_a_tracks_lesson_to_its_own_environment(capsys):
    assert cli.main(["warm", "sycl/01"]) == 1
    assert "./lab run --track sycl tensortrail warm" in capsys.readouterr().err
