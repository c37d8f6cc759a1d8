"""tensortrail progress, on notebooks as editors really save them."""

import copy
import csv
import io
import json
import shutil
from pathlib import Path

import nbformat
import pytest

from tensortrail import cli, folders, lessons
from tensortrail.course import edition, progress
from tensortrail.exercises import answers
from tensortrail.exercises.verdict import Verdict

LESSON = lessons.every()[0]
FIRST, SECOND, THIRD, FOURTH = answers.cells_by_id(LESSON.read())
EXPECTED = {FIRST: "solved", SECOND: "wrong", THIRD: "not attempted", FOURTH: "not attempted"}


def worked(**statuses):
    """Lesson 00 as JupyterLab saves it, as a dict."""
    notebook = edition.for_learner(LESSON)
    statuses = statuses or {FIRST: "right", SECOND: "wrong", THIRD: "not attempted"}
    for name, status in statuses.items():
        verdict = Verdict(name, status, "A reason.")
        data = {"text/plain": repr(verdict), "text/html": verdict._repr_html_()}
        output = nbformat.v4.new_output("execute_result", data, execution_count=1)
        answers.cells_by_id(notebook)[name][1].outputs = [output]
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


def test_the_better_copy_counts_but_not_an_autosave_or_a_reset_one(tmp_path, report):
    save(tmp_path)
    save(tmp_path, worked(**{FIRST: "wrong", SECOND: "right"}), "z.ipynb")
    for ignored in (".ipynb_checkpoints/a.ipynb", "previous/1/a.ipynb", "._a.ipynb"):
        save(tmp_path, worked(**{THIRD: "right"}), ignored)
    (row,) = rows(report(tmp_path, "--csv"))
    assert [row[FIRST], row[SECOND], row[THIRD]] == ["solved", "solved", "not attempted"]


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
        file.truncate(progress.LARGEST_NOTEBOOK + 1)
    assert "huge.ipynb is over 100 MB" in report(tmp_path).err


def test_a_learner_is_sent_to_what_is_wrong_and_then_onwards(tmp_path, report, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["start", "--no-lab"]) == 0
    assert f"Next: {FIRST}, in work/{LESSON.path.name}" in report().out
    save(Path("work"), name="mine.ipynb")
    assert f'Next: {SECOND}, in work/mine.ipynb. For help, run hint("{SECOND}")' in report().out
    Path("work/mine.ipynb").unlink()
    shutil.copy(folders.lessons()[4], "work")  # solved, by someone on the short route
    assert "Next: 05." in report().out


def test_a_class_gets_a_row_each_under_the_name_that_differs(tmp_path, report):
    done = worked(**dict.fromkeys(EXPECTED, "right"))
    homes = [save(tmp_path / "a/tensortrail"), save(tmp_path / "b/tensortrail", done)]
    assert report(*homes).out.splitlines() == [
        "learner  solved  00",
        "a        1       #x..",
        "b        4       ####",
        "",
        "# solved   x wrong   . not attempted",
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
    every = [name for x in folders.lessons() for name in answers.cells_by_id(nbformat.read(x, 4))]
    assert progress.exercises() == every
