"""tensortrail progress, on notebooks as editors really save them."""

import copy
import csv
import grp
import io
import json
import os
import pwd
import shutil
import subprocess
import time
from pathlib import Path

import nbformat
import pytest

from tensortrail import check, cli
from tensortrail.course import cells, edition, lessons
from tensortrail.course.cells import by_exercise
from tensortrail.course.status import Status
from tensortrail.exercises.verdict import Verdict
from tensortrail.system import folders, handout
from tensortrail.workspace import journal, progress, reports

COLUMN = "00.last_column"  # in Python, so it is quick to check
LESSON = lessons.find("01")
FIRST, SECOND, THIRD, FOURTH, FIFTH = by_exercise(LESSON.read())
EXPECTED = {FIRST: "solved", SECOND: "wrong", THIRD: "not attempted", FOURTH: "not attempted"}


def worked(**statuses):
    """The lesson as JupyterLab saves it, as a dict."""
    notebook = nbformat.reads(edition.for_learner(LESSON).decode(), 4)
    statuses = statuses or {FIRST: "right", SECOND: "wrong", THIRD: "not attempted"}
    for name, status in statuses.items():
        verdict = Verdict(name, Status(status), "A reason.")
        data = {"text/plain": repr(verdict), "text/html": verdict._repr_html_()}
        output = nbformat.v4.new_output("execute_result", data, execution_count=1)
        by_exercise(notebook)[name][1].outputs = [output]
    return json.loads(nbformat.writes(notebook))


def save(folder, notebook=None, name=LESSON.path.name):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    content = notebook if isinstance(notebook, bytes) else json.dumps(notebook or worked()).encode()
    (folder / name).write_bytes(content)
    return folder


def as_colab(notebook):
    notebook |= {"nbformat_minor": 0, "metadata": {"colab": {"provenance": []}}}
    for cell in notebook["cells"]:
        cell["metadata"] = {"id": cell.pop("id"), "outputId": "x", "colab": {"base_uri": "x"}}
    return notebook


def as_vs_code_on_windows(notebook):
    for cell in notebook["cells"]:
        cell["source"] = [line.replace("\n", "\r\n") for line in cell["source"]]
        cell["metadata"]["vscode"] = {"languageId": "python"}
    text = json.dumps(notebook, indent="\t", ensure_ascii=False).replace("\n", "\r\n")
    return text.encode("utf-8-sig")


def printed(notebook):
    for cell in notebook["cells"]:
        for output in cell.get("outputs", []):
            text = "trying\r\n" + "".join(output.pop("data")["text/plain"]).replace("\n", "\r\n")
            output |= {"output_type": "stream", "name": "stdout", "text": text}
    return notebook


@pytest.fixture
def report(capsys):
    def run(*arguments, status=0):
        capsys.readouterr()  # what earlier commands and checks have shown
        assert cli.main(["progress", *map(str, arguments)]) == status
        return capsys.readouterr()

    return run


def rows(said):
    return list(csv.DictReader(io.StringIO(said.out)))


@pytest.mark.parametrize(
    "editor",
    [
        copy.copy,
        as_colab,
        as_vs_code_on_windows,
        printed,
        lambda notebook: notebook | {"cells": notebook["cells"][::-1]},
        lambda notebook: json.dumps(notebook).encode("utf-16"),
    ],
)
@pytest.mark.parametrize("name", [LESSON.path.name, "lundi/Copie de leçon (1).IPYNB"])
def test_any_editor_order_and_name_give_the_same(tmp_path, report, editor, name):
    said = report(save(tmp_path, editor(worked()), name), "--csv")
    assert EXPECTED.items() <= rows(said)[0].items() and not said.err


def test_no_code_is_run_and_only_outputs_count(tmp_path, report):
    notebook = worked()
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')\nExercise {FOURTH}: right"
    notebook["cells"] += [nbformat.v4.new_code_cell(trap), nbformat.v4.new_markdown_cell(trap)]
    assert EXPECTED.items() <= rows(report(save(tmp_path, notebook), "--csv"))[0].items()
    assert not (tmp_path / "ran").exists()


def test_with_no_log_the_copy_that_was_saved_last_counts_but_not_an_autosave(tmp_path, report):
    save(tmp_path)
    save(tmp_path, worked(**{FIRST: "wrong", SECOND: "right", FOURTH: "right"}), "z.ipynb")
    os.utime(tmp_path / "z.ipynb", (1, 1))
    for ignored in (".ipynb_checkpoints/a.ipynb", "out/a.ipynb", "._a.ipynb"):
        save(tmp_path, worked(**{THIRD: "right"}), ignored)
    (row,) = rows(report(tmp_path, "--csv"))
    assert [row[id] for id in EXPECTED] == ["solved", "wrong", "not attempted", "solved"]


@pytest.mark.parametrize(
    "damage",
    [b"", b'{"cells": [{"cell_t', b"\xff\x00\x80", b"[]", b'{"cells": [7]}', b"[" * 100_000],
    ids=range(6),
)
def test_a_damaged_notebook_is_named_and_the_rest_are_read(tmp_path, report, damage):
    save(save(tmp_path / "a"), damage, "0 broken.ipynb")
    said = report(tmp_path / "a", save(tmp_path / "b"), "--csv")
    assert "a/0 broken.ipynb is damaged" in said.err
    assert [row[FIRST] for row in rows(said)] == ["solved", "solved"]


def test_a_huge_notebook_and_an_empty_or_missing_folder_are_named(tmp_path, report):
    assert "no lesson" in report(tmp_path).err
    assert "no folder" in report(tmp_path / "typo", status=1).err
    with open(tmp_path / "huge.ipynb", "wb") as file:
        file.truncate(handout.LARGEST + 1)
    assert "huge.ipynb is over 100 MB" in report(tmp_path).err


def test_a_learner_is_sent_to_what_is_wrong_and_then_onwards(tmp_path, report, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["start", "--no-lab"]) == 0
    assert "Next: 00.centre, in work/00_start_here.ipynb" in report().out
    save(Path("work"), name="mine.ipynb")
    assert f'Next: {SECOND}, in work/mine.ipynb. For help, run hint("{SECOND}")' in report().out
    Path("work/mine.ipynb").unlink()
    shutil.copy(lessons.find("04").path, "work")  # solved, by someone who is taking the lab
    assert "Next: 06." in report().out


def core_of(lesson):
    text = [cell.source for cell in lessons.find(lesson).read().cells]
    core = "\n".join(text).partition("## Going further")[0]
    return cells.checked({"cell_type": "code", "source": core})


def test_the_lab_is_the_cores_and_every_route_names_what_exists():
    course = progress.exercises()
    cores = [id for lesson in ["00", "01", "02", "04", "06", "10", "12"] for id in core_of(lesson)]
    assert dict(lessons.routes(course))["A first model in C++"] == cores
    routes = json.loads((folders.notebooks() / "course.json").read_bytes())["routes"]
    known = {*routes, *course, *(lesson.id for lesson in lessons.every())}
    assert {step for steps in routes.values() for step in steps} <= known


@pytest.mark.parametrize(
    ("cores", "whole", "expected"),
    [
        ("", "", ["00"]),
        ("00", "", ["00", "01"]),  # the rest of it, or the lab
        ("00 01 02", "", ["04"]),
        ("01 02 04", "00", ["06"]),
        ("00 01 02 04 06", "", ["10"]),
        ("00 01 02 04 06 10 12", "", ["00"]),  # after the lab, every route needs 00b
        ("00 01 02 04 06 10 12", "00b", ["10", "03"]),
        ("00 01 02 04 06 12", "00b 10 11", ["19"]),
        ("", "00 00b 01 02", ["03"]),
        ("", "00 00b 01 02 03 04 05 06", ["07", "16", "09", "08"]),
        ("", "00 00b 01 02 03 04 05 06 07", ["08", "18", "09"]),
        ("", "00 00b 01 02 03 04 05 06 08 08b 09 10 11 12 13 14", ["20"]),
    ],
)
def test_the_next_step_follows_the_route_that_they_are_on(cores, whole, expected):
    solved = [id for lesson in cores.split() for id in core_of(lesson)]
    solved += [id for id in progress.exercises() if lessons.lesson_of(id) in whole.split()]
    learner = progress.Learner("", dict.fromkeys(solved, "right"))
    steps = reports.next_steps(learner, lambda id: f"<{id}>")
    assert [step.partition("<")[2][:2] for step in steps] == expected
    assert all("Next, for “" in step for step in steps[1:])


def test_what_was_skipped_comes_last_and_then_there_is_nothing_left():
    learner = progress.Learner("", dict.fromkeys(progress.exercises(), "right"))
    assert reports.next_steps(learner, str) == ["Every exercise is solved."]
    del learner.statuses[SECOND]
    assert reports.next_steps(learner, str)[0].startswith(f"Next: {SECOND}")


def test_a_class_gets_a_row_each_under_the_name_that_differs(tmp_path, report):
    done = worked(**dict.fromkeys(EXPECTED, "right"))
    homes = [save(tmp_path / "a/tensortrail"), save(tmp_path / "b/tensortrail", done)]
    for home, day in zip(homes, (1, 9), strict=True):
        os.utime(home / LESSON.path.name, (0, time.mktime((2026, 3, day, 14, 5, 0, 0, 0, -1))))
    assert report(*homes).out.splitlines() == [
        "learner  solved  01     last active",
        "a        1       #x...  2026-03-01 14:05",
        "b        4       ####.  2026-03-09 14:05",
        "",
        "# solved   x wrong   o started   . not attempted   ? unreadable",
        f"Most often wrong: {SECOND} (1)",
    ]


def test_a_name_stays_text(tmp_path, report):
    names = ["=1+1", "+1", "-1", "@x", "007", " =1", "\t=1", 'Zoë, "Z"', "a\nb\x1b[2J", "a\udce9"]
    homes = [save(tmp_path / name) for name in names]
    assert [row["learner"] for row in rows(report(*homes, "--csv"))] == [
        *(f"'{name}" for name in names[:6]),
        "'\\t=1",
        'Zoë, "Z"',
        "a\\nb\\x1b[2J",
        "a\\udce9",
    ]
    assert "\x1b" not in report(*homes).out


def test_it_knows_every_exercise_of_the_course():
    every = [name for lesson in lessons.every() for name in by_exercise(lesson.saved())]
    assert progress.exercises() == every
    assert set(every) <= set(lessons.every_exercise_id()), (
        "Add the new id to the end of exercise_ids.txt."
    )
    assert len(set(lessons.every_exercise_id())) == len(lessons.every_exercise_id())


def test_the_csv_has_the_courses_order(tmp_path, report):
    (row,) = rows(report(save(tmp_path), "--csv"))
    assert list(row) == ["learner", *progress.exercises(), "last active"]


@pytest.fixture
def work(tmp_path, monkeypatch):
    """A real workspace, which is the current folder."""
    assert cli.main(["start", str(folder := tmp_path / "ana/tensortrail"), "--no-lab"]) == 0
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def status(report):
    return lambda exercise: rows(report("--csv"))[0][exercise]


def test_a_check_counts_with_no_saved_output_and_after_a_reset(work, status):
    check(COLUMN, lambda matrix: matrix[-1])
    assert status(COLUMN) == "wrong"
    os.chdir("tracks")
    check(COLUMN, lambda matrix: matrix[:, -1])
    assert cli.main(["reset", "00"]) == 0
    check(COLUMN, None)  # Run All, in the new copy
    assert status(COLUMN) == "solved"
    check(COLUMN, lambda matrix: matrix[0])
    assert status(COLUMN) == "wrong"


def test_a_saved_right_even_in_a_newer_duplicate_yields_to_a_later_wrong(work, status):
    journal.note_verdict(work, FIRST, "right")
    journal.note_verdict(work, FIRST, "wrong")
    save(save(work), name=f"{LESSON.name}-Copy1.ipynb")
    assert status(FIRST) == "wrong"


def test_not_checked_is_no_verdict_in_the_log_or_in_an_output(work, status):
    notebook = worked(**{FIRST: "right"})
    journal.note_verdict(work, FIRST, "not checked")
    save(work, json.dumps(notebook).replace(": right", ": not checked").encode())
    assert status(FIRST) == "not attempted" and not (work / journal.NAME).exists()


@pytest.mark.long
def test_a_verdict_after_cd_goes_to_the_workspace_that_the_kernel_started_in(
    tmp_path, tmp_path_factory, new_kernel
):
    other = tmp_path_factory.mktemp("other")
    for folder in (tmp_path, other):
        assert cli.main(["start", str(folder), "--no-lab"]) == 0
    kernel = new_kernel()
    for place, answer, expected in [("/", "m[:, -1]", "right"), (other, "m[0]", "wrong")]:
        kernel.run(
            f"%cd {place}\nimport tensortrail\ntensortrail.check({COLUMN!r}, lambda m: {answer})"
        )
        assert progress.read("", tmp_path).status(COLUMN) == expected
    assert not progress.read("", other).statuses
    assert "](01_creating_tensors.ipynb)" in kernel.run("tensortrail.show_progress()").text


def test_what_was_solved_before_there_was_a_log_counts_after_a_reset(work, status):
    save(work)
    assert cli.main(["reset", LESSON.id]) == 0
    assert (status(FIRST), status(SECOND)) == ("solved", "not attempted")


def test_a_verdict_that_cannot_be_logged_is_given_and_says_so(work, capsys):
    (work / ".tensortrail.log").mkdir()
    assert check(COLUMN, lambda matrix: matrix[:, -1])
    assert f'"Exercise {COLUMN}: right" is not recorded' in capsys.readouterr().err


@pytest.mark.parametrize("end", ["", "\n", "\r\n2026-01"])
def test_a_log_with_any_ending_loses_no_verdict(work, status, end):
    before = f"\xff\0\n2026-01-01T10:00:00 Exercise {SECOND}: right{end}".encode()
    (work / ".tensortrail.log").write_bytes(before)
    journal.note_verdict(work, FIRST, "right")
    assert status(FIRST) == status(SECOND) == "solved"
    assert b"\n\n" not in (work / ".tensortrail.log").read_bytes()


def typed_in(notebook):
    places = dict(cells.answer_cells(notebook["cells"]))
    notebook["cells"][places[THIRD][0]]["source"].insert(1, "    // half an answer\n")
    return notebook


def without_ids(notebook):
    return notebook | {"cells": [cell | {"id": None} for cell in notebook["cells"]]}


@pytest.mark.parametrize("editor", [copy.copy, as_colab, as_vs_code_on_windows, without_ids])
def test_an_answer_that_was_typed_and_never_checked_is_started(tmp_path, report, editor):
    notebook = editor(typed_in(worked()))
    for cell in notebook["cells"] if editor is as_colab else []:
        cell["metadata"]["tags"] = (
            ["exercise"] if cells.Origin.of(cell["metadata"]["id"]).exercise else []
        )
    assert report(save(tmp_path, notebook)).out.count("01          #xo..") == 1
    assert rows(report(tmp_path, "--csv"))[0][THIRD] == "started"


@pytest.mark.parametrize("editor", [copy.copy, without_ids])
@pytest.mark.parametrize("exercise", [FIRST, THIRD, FOURTH])
def test_an_answer_whose_check_was_deleted_is_still_its_own(tmp_path, report, editor, exercise):
    notebook = json.loads(edition.for_learner(LESSON))
    notebook["cells"][cells.answer_cells(notebook["cells"])[exercise][0]]["source"] = "mine"
    notebook["cells"] = [x for x in notebook["cells"] if exercise not in cells.checked(x)]
    (row,) = rows(report(save(tmp_path, editor(notebook)), "--csv"))
    assert [id for id in row if row[id] == "started"] == [exercise]


def test_an_answer_with_no_check_and_no_id_is_not_the_next_exercises(tmp_path, report):
    notebook = without_ids(typed_in(worked(**{FIRST: "right"})))
    for cell in notebook["cells"]:
        cell["metadata"].pop("tensortrail", None)
    notebook["cells"] = [x for x in notebook["cells"] if THIRD not in cells.checked(x)]
    assert rows(report(save(tmp_path, notebook), "--csv"))[0][FOURTH] == "not attempted"


def test_a_damaged_lesson_is_unreadable_but_for_what_the_log_knows(work, report):
    journal.note_verdict(work, FIRST, "right")
    save(work, b"{")
    (row,) = rows(report("--csv"))
    assert {row[id] for id in EXPECTED if id != FIRST} == {"unreadable"}
    assert row[FIRST] == "solved"
    assert {word for id, word in row.items() if id.startswith("02.")} == {"not attempted"}


def test_a_damaged_file_of_another_name_may_be_any_lesson_that_is_missing(tmp_path, report):
    (row,) = rows(report(save(save(tmp_path), b"{", "homework.ipynb"), "--csv"))
    assert EXPECTED.items() <= row.items()
    assert {word for id, word in row.items() if id.startswith("02.")} == {"unreadable"}


def test_each_folder_is_one_learner_and_one_with_several_workspaces_is_refused(tmp_path, report):
    for name in ["ana/.tensortrail.json", "bo/work/.tensortrail.json", "cy/a/0.ipynb", "di.ipynb"]:
        save(tmp_path, name=name)
    said = report(*sorted(tmp_path.iterdir()), "--csv")
    assert [row["learner"] for row in rows(said)] == ["ana", "bo", "cy", "di.ipynb"]
    assert f"Name each, as in {tmp_path}/*" in report(tmp_path, status=1).err


def test_the_documented_hand_in_has_the_lessons_the_log_and_edited_projects(tmp_path, report):
    manual = (folders.notebooks().parent / "docs/teaching.md").read_text().splitlines()
    pack, unpack = (next(x for x in manual if word in x) for word in ("tar czf", "tar xzf"))
    assert cli.main(["start", str(work := tmp_path / "work"), "--no-lab"]) == 0
    journal.note_verdict(work, FIRST, "right")
    save(save(work, b"mine", "projects/heat/main.cpp"), b"large", "out/program")
    subprocess.run(f"{pack} && {unpack}", shell=True, check=True, cwd=tmp_path)
    (handed_in,) = (tmp_path / "class").iterdir()
    assert (handed_in / "projects/heat/main.cpp").read_bytes() == b"mine"
    assert rows(report(handed_in, "--csv"))[0][FIRST] == "solved"
    assert not (handed_in / "out").exists()


def test_the_solved_lessons_of_a_clone_that_was_handed_in_do_not_count(tmp_path, report):
    save(save(tmp_path / "work"), b"{}", ".tensortrail.json")
    (tmp_path / "helpers/tensortrail").mkdir(parents=True)
    save(tmp_path / "notebooks", LESSON.path.read_bytes())
    assert EXPECTED.items() <= rows(report(tmp_path, "--csv"))[0].items()


def test_a_lesson_that_a_fork_has_cut_is_left_out(tmp_path, report, monkeypatch):
    monkeypatch.setattr(progress, "_blanks", lambda: {"02.counters": set()})
    assert "0 of 1 solved" in report(save(tmp_path)).out


def test_two_copies_of_a_lesson_in_a_plain_folder_are_not_merged_silently(tmp_path, report):
    said = report(save(save(tmp_path, name="ana.ipynb"), name="bo.ipynb"))
    assert "ana.ipynb and " in said.err and "bo.ipynb are one lesson" in said.err


def test_one_workspace_of_a_hub_has_its_learners_name(work, report):
    assert [rows(report(*given, "--csv"))[0]["learner"] for given in ([], [work])] == ["ana"] * 2


def test_each_account_of_a_group_gets_a_row(work, report, monkeypatch):
    def account(name, group):
        return pwd.struct_passwd((name, "x", 1, group, "", str(work.parents[1] / name), ""))

    listed = {"Bo": account("Bo", 7), "outsider": account("outsider", 1)}
    groups = {"tensortrail": grp.struct_group(("tensortrail", "x", 7, ["ana", "deleted"]))}
    monkeypatch.setattr(grp, "getgrnam", groups.__getitem__)
    monkeypatch.setattr(pwd, "getpwall", listed.values)
    monkeypatch.setattr(pwd, "getpwnam", {"ana": account("ana", 1)}.__getitem__)
    save(work)
    said = report("--group", "--csv")
    assert [(x["learner"], x[FIRST]) for x in rows(said)] == [
        ("Bo", "not attempted"),
        ("ana", "solved"),
    ]
    assert [x["last active"][:2] for x in rows(said)] == ["ne", "20"]
    assert report("--group").out.splitlines()[1].endswith("  never")
    assert "no group typo" in report("--group", "typo", status=1).err


def test_nothing_outside_a_workspace_is_read_through_a_link(tmp_path, report):
    other = save(tmp_path / "other")
    (other / "log").write_text(f"2026-01-01 Exercise {FIRST}: right\n")
    (mine := tmp_path / "mine").mkdir()
    (mine / "a.ipynb").symlink_to(other / LESSON.path.name)
    (mine / ".tensortrail.log").symlink_to(other / "log")
    (mine / "folder").symlink_to(other)
    os.mkfifo(mine / "pipe.ipynb")
    said = report(mine, save(tmp_path / "third"), "--csv")
    assert [row[FIRST] for row in rows(said)] == ["unreadable", "solved"]
    assert "a.ipynb is a link out of the workspace" in said.err and "not a file" in said.err


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_workspace_that_is_a_link_is_read_only_if_it_is_its_makers(tmp_path, report):
    os.chown(target := save(tmp_path / "scratch"), 61001, 61001)
    (link := tmp_path / "tensortrail").symlink_to(target)
    for owner, expected in [(61001, "solved"), (61002, "unreadable")]:
        os.lchown(link, owner, owner)
        assert rows(report(link, "--csv"))[0][FIRST] == expected
