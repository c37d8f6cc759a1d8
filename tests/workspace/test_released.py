"""A workspace from any release opens whole. released/ has each as its own `start` wrote it."""

import itertools
import json
import random
import shutil

import nbformat
import pytest
import releases
from nbformat.v4 import new_code_cell
from releases import lessons_of, unpacked
from test_merge import snapshot, typed, verdict, verdicts

from tensortrail import cli
from tensortrail.course import cells, edition, lessons, refresh
from tensortrail.course.cells import by_exercise
from tensortrail.workspace import old_formats, progress, updates

RELEASES = releases.names()

pytestmark = pytest.mark.long


def texts(notebook):
    return [cells.text(cell) for cell in notebook["cells"]]


def test_the_table_has_the_id_of_every_released_cell(tmp_path):
    assert old_formats.cell_ids() == releases.cell_ids(tmp_path)


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("ids", ["kept", "dropped"])
def test_a_released_workspace_that_was_only_opened_becomes_todays(tmp_path, release, ids):
    unpacked(release, tmp_path)
    for place, notebook in (opened := lessons_of(tmp_path)).items():
        for cell in notebook.cells if ids == "dropped" else []:
            del cell["id"]
        (tmp_path / place).write_text(json.dumps(notebook))
    assert (learner := progress.read("", tmp_path)).places and not learner.statuses
    news, ours = updates.hand_out(tmp_path).news, dict(edition.files())
    changed = {place for place in opened if texts(opened[place]) != texts(json.loads(ours[place]))}
    assert changed and changed <= set(news)
    for name, content in ours.items():
        now = (tmp_path / name).read_bytes()
        if name in opened and name not in changed:
            assert texts(json.loads(now)) == texts(json.loads(content))
        elif name.endswith(".ipynb"):
            assert nbformat.reads(now.decode(), 4) == nbformat.reads(content.decode(), 4)
        else:
            assert now == content


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_workspace_keeps_every_answer_edit_and_verdict(tmp_path, capsys, release):
    unpacked(release, tmp_path)
    rng, fresh, solved = random.Random(0), (f"w{number}" for number in itertools.count()), set()
    for place, notebook in (before := lessons_of(tmp_path)).items():
        for id, (blanks, check) in by_exercise(notebook).items():
            blanks[0].source, check.outputs = f"# MINE, for {id}", verdict(id)
            solved.add(id)
        for cell in rng.sample(notebook.cells, 5):
            cell.source += f"\n# MINE {next(fresh)}"
        notebook.cells.insert(rng.randrange(20), new_code_cell("# MINE, added"))
        nbformat.write(notebook, tmp_path / place)
    assert cli.main(["start", str(tmp_path), "--no-lab"]) == 0
    said, ours = capsys.readouterr().out, dict(edition.files())
    for place, notebook in before.items():
        after = nbformat.read(tmp_path / place, 4).cells
        todays = json.loads(ours[place])["metadata"]["tensortrail"]
        assert (f"Updated {place}" in said) == (notebook.metadata.get("tensortrail") != todays)
        assert typed(after) == typed(notebook.cells)
        for id, places in cells.answer_cells(after).items():  # the last to run is what is checked
            assert id not in solved or any(f"for {id}" in after[at].source for at in places)
    first = snapshot(tmp_path)
    assert cli.main(["start", str(tmp_path), "--no-lab"]) == 0 and snapshot(tmp_path) == first
    shutil.rmtree(tmp_path / "previous")
    assert progress.read("", tmp_path).statuses == dict.fromkeys(solved, "right")


@pytest.mark.parametrize("release", RELEASES)
def test_every_released_exercise_keeps_its_id(tmp_path, release):
    notebooks = lessons_of(unpacked(release, tmp_path)).values()
    released = {id for notebook in notebooks for id in by_exercise(notebook)}
    assert released and released <= set(lessons.every_exercise_id())


@pytest.mark.slow
def test_run_all_keeps_the_verdict_on_an_answer_to_an_exercise_that_has_left(tmp_path):
    file = unpacked("252a7f2", tmp_path) / lessons.find("01").place
    notebook = nbformat.read(file, 4)
    (id, ([answer], check)), *_ = (
        item for item in by_exercise(notebook).items() if item[0] not in progress.exercises()
    )
    answer.source, check.outputs = f"{answer.source}\n# MINE", verdict(id)
    nbformat.write(notebook, file)
    updates.hand_out(tmp_path)
    refresh.execute(updated := nbformat.read(file, 4), JPY_SESSION_NAME=str(file))
    assert verdicts(updated.cells) == {(id, "right")} and typed(updated.cells) == [answer.source]
