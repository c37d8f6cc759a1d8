"""Which tests run. Nothing else decides that: the launcher only chooses the environment."""

import os
from pathlib import Path

import pytest

from tensortrail.course import lessons, warm

pytest_plugins = ["lesson_runs"]

ROOT = Path(__file__).parent
TRACK_WITH_THE_OLDEST_TORCH = "ipex"
IN_EVERY_TRACK = {"test_learner_edition.py", "test_locked.py", "test_sweep.py"}  # need no torch
QUICK_LESSON = "01"
MARKERS = {
    "long": "takes more than a few seconds, so --quick leaves it out",
    "slow": "a sweep that seldom changes, which runs only with --slow",
    "any_torch": "under --slow, it also runs on the oldest torch",
    "delivery": "given to all of tests/delivery/, which runs only with the launcher's --extras",
    "track": "given to a track's lessons and tests, which run only in its environment",
}

# Tests run two at a time, and an idle OpenMP thread that spins would starve the other's.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def pytest_addoption(parser: pytest.Parser) -> None:
    for option, meaning in {
        "--quick": "leave out long tests, and all lessons but one",
        "--slow": "add the slow tier",
        "--no-skips": "always compare the lessons' outputs, and fail a test that would be skipped",
    }.items():
        parser.addoption(option, action="store_true", help=meaning)
    parser.addoption(
        "--mutants",
        choices=["sample", "all", "survivors"],
        default="sample",
        help="which of each solution's mutants to try: survivors are those that passed last time",
    )


def pytest_configure(config: pytest.Config) -> None:
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")


def track_of(path: Path) -> str:
    folders = (path, *path.parents)
    homes = (ROOT / "tests/tracks", ROOT / "notebooks/tracks")
    return next((folder.name for folder in folders if folder.parent in homes), "")


def repeats_the_core(config: pytest.Config) -> bool:
    return lessons.current_track() == TRACK_WITH_THE_OLDEST_TORCH and config.option.slow


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """Leave out what this environment could not even import."""
    here, track = lessons.current_track(), track_of(collection_path)
    if collection_path.parent == ROOT:
        wanted = collection_path.name in ("tests", "notebooks")
    elif collection_path == ROOT / "tests/delivery":
        wanted = bool(os.environ.get("TENSORTRAIL_EXTRAS")) and not here
    elif track:
        wanted = track == here
    else:
        core_only = collection_path.is_file() and collection_path.name not in IN_EVERY_TRACK
        wanted = not (here and core_only) or repeats_the_core(config)
    return None if wanted else True


def mark_by_place(item: pytest.Item) -> None:
    if track_of(item.path) or (lessons.current_track() and item.path.name in IN_EVERY_TRACK):
        item.add_marker("track")
    elif lessons.current_track() and item.get_closest_marker("any_torch"):
        item.add_marker("slow")
    if item.path.is_relative_to(ROOT / "tests/delivery"):
        item.add_marker("delivery")
        item.add_marker("long")
    if item.path.suffix == ".ipynb" and lessons.Lesson(item.path).number != QUICK_LESSON:
        item.add_marker("long")
    # A notebook's cells share a kernel, so each file stays on one worker unless it says how.
    if not item.get_closest_marker("xdist_group"):
        item.add_marker(pytest.mark.xdist_group(item.path.stem))


def is_wanted(item: pytest.Item) -> bool:
    marks, option = {mark.name for mark in item.iter_markers()}, item.config.option
    if option.quick and marks & {"long", "slow"}:
        return False
    if item.session.isinitpath(item.path):  # a file that was asked for by name
        return True
    if lessons.current_track() and not marks & {"track", "any_torch"}:
        return False
    return option.slow or "slow" not in marks


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    for item in items:
        mark_by_place(item)
    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> object:
    report = yield
    if report.skipped and item.config.option.no_skips:
        report.outcome, report.longrepr = "failed", f"--no-skips, but: {report.longrepr}"
    return report


def pytest_sessionstart(session: pytest.Session) -> None:
    """Do the one-time builds first, or their progress would appear in some cell's output."""
    config = session.config
    if not hasattr(config, "workerinput") and not config.option.collectonly:
        core = [each for each in lessons.every() if not each.track and repeats_the_core(config)]
        with config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
            warm.compile_headers([*lessons.here(), *core])
