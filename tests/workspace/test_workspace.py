"""tensortrail start never loses a learner's work."""

import hashlib
import itertools
import json
import os
import signal

import nbformat
import pytest

from tensortrail import UsageError, cli
from tensortrail.course import edition, lessons, projects
from tensortrail.system import folders
from tensortrail.workspace import updates

pytestmark = pytest.mark.any_torch


@pytest.fixture
def course(monkeypatch):
    files = {"a.ipynb": b"a1", "b.ipynb": b"b1"}
    monkeypatch.setattr(edition, "files", lambda: iter(files.items()))
    return files


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_start_writes_every_lesson_and_a_second_start_keeps_edits(tmp_path):
    folder = tmp_path / "mes leçons"
    assert cli.main(["start", str(folder), "--no-lab"]) == 0
    for lesson in lessons.every():
        nbformat.validate(nbformat.read(folder / lesson.place, as_version=4))
    edited = folder / lessons.every()[0].path.name
    edited.write_text("mine")
    assert cli.main(["start", str(folder), "--no-lab"]) == 0
    assert edited.read_text() == "mine"


def test_an_update_refreshes_only_what_is_untouched(tmp_path, course):
    updates.hand_out(tmp_path)
    (tmp_path / "a.ipynb").write_bytes(b"edited")
    (tmp_path / "c.ipynb").write_bytes(b"my own")
    course.update({"a.ipynb": b"a2", "b.ipynb": b"b2", "c.ipynb": b"c2", "d.ipynb": b"d2"})
    for _ in range(2):
        assert updates.hand_out(tmp_path).kept == ["a.ipynb", "c.ipynb"]
    assert contents(tmp_path) == {
        "a.ipynb": b"edited",
        "b.ipynb": b"b2",
        "c.ipynb": b"my own",
        "d.ipynb": b"d2",
    }


def test_format_1_as_released(tmp_path, course):
    manifest = {"format": 1, "files": {"a.ipynb": hashlib.sha256(b"a0").hexdigest()}}
    (tmp_path / ".tensortrail.json").write_text(json.dumps(manifest))
    (tmp_path / "a.ipynb").write_bytes(b"a0")
    updates.hand_out(tmp_path)
    assert contents(tmp_path) == course
    assert json.loads((tmp_path / ".tensortrail.json").read_text()) == {
        "format": 1,
        "files": {name: hashlib.sha256(text).hexdigest() for name, text in course.items()},
    }


@pytest.mark.parametrize(
    ("manifest", "words"), [("{", "damaged"), ("[]", "damaged"), ('{"format": 99}', "newer")]
)
def test_a_manifest_that_cannot_be_read_changes_nothing(tmp_path, course, manifest, words):
    (tmp_path / ".tensortrail.json").write_text(manifest)
    with pytest.raises(UsageError, match=words):
        updates.hand_out(tmp_path)
    assert contents(tmp_path) == {}


def test_start_refuses_a_file_and_the_solved_course(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert cli.main(["start", str(tmp_path / "file"), "--no-lab"]) == 1
    assert cli.main(["start", str(folders.notebooks()), "--no-lab"]) == 1
    assert "solved course" in capsys.readouterr().err


@pytest.mark.parametrize("writes_before_the_kill", range(4))
def test_a_killed_update_is_finished_by_the_next_even_of_a_later_course(
    tmp_path, course, monkeypatch, writes_before_the_kill
):
    course["c.ipynb"] = b"c1"
    updates.hand_out(tmp_path)
    (tmp_path / "b.ipynb").write_bytes(b"edited")
    course.update({"a.ipynb": b"a2", "b.ipynb": b"b2", "c.ipynb": b"c2"})
    if (pid := os.fork()) == 0:
        turns, replace = itertools.count(), os.replace

        def die_in_time(*paths):
            if next(turns) == writes_before_the_kill:
                os.kill(os.getpid(), signal.SIGKILL)
            replace(*paths)

        monkeypatch.setattr(os, "replace", die_in_time)
        try:
            updates.hand_out(tmp_path)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL
    assert contents(tmp_path)["a.ipynb"] in (b"a1", b"a2")
    assert len(list(tmp_path.glob(".*.partial"))) == 1
    (tmp_path / ".mine.partial").touch()

    course.update({"a.ipynb": b"a3", "b.ipynb": b"b3", "c.ipynb": b"c3"})
    assert updates.hand_out(tmp_path).kept == ["b.ipynb"]
    assert contents(tmp_path) == {"a.ipynb": b"a3", "b.ipynb": b"edited", "c.ipynb": b"c3"}
    assert [file.name for file in tmp_path.glob(".*.partial")] == [".mine.partial"]


def test_each_lesson_gets_its_projects_beside_it():
    names = dict(edition.files())
    assert "tracks/sycl/projects/sycl_pipeline/main.cpp" in names
    assert "projects/heat/main.cpp" in names and "projects/sycl_pipeline/main.cpp" not in names
    for file in projects.files():
        assert any(
            name.endswith(file.relative_to(folders.notebooks()).as_posix()) for name in names
        )


@pytest.mark.parametrize(
    "name", ["8", "08", "08_A_CMake_Application", "w/08_a_cmake_application.ipynb"]
)
def test_reset_restores_one_lesson_and_keeps_every_old_copy(tmp_path, name):
    updates.hand_out(tmp_path)
    lesson, source = "08_a_cmake_application.ipynb", "projects/smooth/main.cpp"
    fresh = dict(edition.files())
    (tmp_path / "00_start_here.ipynb").write_text("other work")
    for turn in ("1", "2"):
        for file in (lesson, source):
            (tmp_path / file).write_text(turn)
        assert cli.main(["reset", name, str(tmp_path)]) == 0
    for file in (lesson, source):
        assert (tmp_path / file).read_bytes() == fresh[file]
        assert [(tmp_path / "previous" / turn / file).read_text() for turn in "12"] == ["1", "2"]
    assert updates.hand_out(tmp_path).kept == ["00_start_here.ipynb"]


def test_commands_find_the_workspace_from_below_it_and_by_its_variable(tmp_path, monkeypatch):
    folder = tmp_path / "mine"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TENSORTRAIL_WORK", str(folder))
    assert cli.main(["start", "--no-lab"]) == 0
    for turn in ("1", "2"):
        (folder / "00_start_here.ipynb").write_text(turn)
        assert cli.main(["reset", "00"]) == cli.main(["progress"]) == 0
        assert (folder / "previous" / turn / "00_start_here.ipynb").read_text() == turn
        monkeypatch.delenv("TENSORTRAIL_WORK", raising=False)
        monkeypatch.chdir(folder / "tracks" / "sycl")
    assert cli.main(["start", "--no-lab"]) == 0
    assert not list(tmp_path.rglob("work"))


def test_an_edited_project_file_gets_each_new_version_beside_it_once(tmp_path, course):
    mine, ours = tmp_path / "p/main.cpp", tmp_path / "p/main.cpp.new"
    course["p/main.cpp"] = b"1\n"
    updates.hand_out(tmp_path)
    mine.write_bytes(b"mine")
    assert not updates.hand_out(tmp_path).news and not ours.exists()

    course["p/main.cpp"] = b"2\n"
    assert "p/main.cpp.new" in updates.hand_out(tmp_path).news["p/main.cpp"]
    assert ours.read_bytes() == b"2\n"
    ours.unlink()
    assert not updates.hand_out(tmp_path).news and not ours.exists()

    ours.write_bytes(b"my notes")
    course["p/main.cpp"] = b"3\n"
    updates.hand_out(tmp_path)
    assert (mine.read_bytes(), ours.read_bytes()) == (b"mine", b"3\n")
    assert (tmp_path / "previous/1/p/main.cpp.new").read_bytes() == b"my notes"

    ours.replace(mine)  # they take ours, so the next version needs no asking
    updates.hand_out(tmp_path)
    course["p/main.cpp"] = b"4\n"
    updates.hand_out(tmp_path)
    assert mine.read_bytes() == b"4\n" and not ours.exists()


def test_a_file_with_other_line_ends_is_untouched(tmp_path, course):
    course["main.cpp"] = b"one\ntwo\n"
    updates.hand_out(tmp_path)
    (tmp_path / "main.cpp").write_bytes(b"one\r\ntwo\r\n")
    course["main.cpp"] = b"three\n"
    assert updates.hand_out(tmp_path).news == {"main.cpp": "Updated main.cpp."}
    assert contents(tmp_path) == course


@pytest.mark.parametrize("name", ["99", "sylc/01", "sycl/99", ""])
def test_reset_refuses_an_unknown_lesson_and_a_folder_that_is_no_workspace(tmp_path, capsys, name):
    assert cli.main(["reset", name, str(tmp_path)]) == 1
    assert cli.main(["reset", "sycl/01", str(tmp_path)]) == 1
    first, second = capsys.readouterr().err.splitlines()
    assert f"no lesson {name!r}" in first and "not a workspace" in second and not contents(tmp_path)
