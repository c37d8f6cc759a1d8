"""Whole lessons in other forms than the solved one: the learner's, and each past release's."""

import io
import subprocess
import tarfile
from pathlib import Path

import nbformat
import pytest
from lesson_runs import RELEASES, each_on_any_worker, verdicts

from tensortrail.course import lessons, refresh
from tensortrail.workspace import edition

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("lesson", each_on_any_worker(lessons.here(), "learner"))
def test_run_all_succeeds_before_any_answer_is_written(lesson):
    refresh.execute(notebook := nbformat.reads(edition.for_learner(lesson).decode(), 4))
    assert set(verdicts(notebook).values()) == {"not attempted"}


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True)


def is_todays(release, name):
    """Whether the lesson's code and projects are as released, so that its usual run covers it."""
    lesson, then = lessons.Lesson(ROOT / name), git("show", f"{release}:{name}").stdout
    folders = [f"notebooks/projects/{project}" for project in lesson.needs.projects]
    codes = {refresh.code_digest(x) for x in (lesson.read(), nbformat.reads(then.decode(), 4))}
    return len(codes) == 1 and not (folders and git("diff", release, "--", *folders).stdout)


def released():
    """This environment's released lessons that have changed since, each with its release."""
    track = lessons.current_track()
    folder = f"notebooks/tracks/{track}/" if track else "notebooks/"
    for release in RELEASES:
        listed = git("ls-tree", "--name-only", release, folder).stdout.decode().split()
        names = [name for name in listed if name.endswith(".ipynb")]
        # One runs in any case, which keeps this test itself working.
        for name in [name for name in names if not is_todays(release, name)] or names[:1]:
            group = pytest.mark.xdist_group(f"{Path(name).stem}-{release}")
            yield pytest.param(release, name, id=f"{release}-{Path(name).stem}", marks=group)


@pytest.mark.parametrize("release", RELEASES)
def test_the_release_is_in_this_clones_history(release):
    assert git("cat-file", "-e", release).returncode == 0


@pytest.mark.parametrize(("release", "name"), list(released()))
def test_a_released_lesson_runs_beside_its_own_projects(release, name, tmp_path):
    command = ["git", "archive", release, name, "notebooks/projects"]
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(command, cwd=ROOT))) as archive:
        archive.extractall(tmp_path, filter="data")
    notebook = nbformat.read(tmp_path / name, as_version=4)
    move = f"import os; os.chdir({str(tmp_path / 'notebooks')!r})"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(move))
    refresh.execute(notebook)
    assert set(verdicts(notebook).values()) == {"right"}
