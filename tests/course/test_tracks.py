"""A track, seen from the core's environment."""

import json
import sys

import pytest

from tensortrail import SetupError, cli, lessons
from tensortrail.course import tracks
from tensortrail.cpp import toolchain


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


def test_warm_sends_a_tracks_lesson_to_its_own_environment(capsys):
    assert cli.main(["warm", "sycl/01"]) == 1
    assert "./lab run --track sycl tensortrail warm" in capsys.readouterr().err
