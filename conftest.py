import os
import shlex

import pytest

from tensortrail.course import tracks, warm

# Tests run two at a time, and an idle OpenMP thread that spins would starve the other's.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def pytest_configure(config: pytest.Config) -> None:
    """With no path given, test what the launcher has set this environment up for."""
    if config.args_source == config.ArgsSource.ARGS:
        return
    if track := tracks.current():
        own = config.rootpath / "tests" / "tracks" / track
        also = (own / "also.txt").read_text() if (own / "also.txt").exists() else ""
        paths = [f"notebooks/tracks/{track}", "tests/test_lessons.py", own]
        paths += shlex.split(also, comments=True)
        config.args = [str(config.rootpath / path) for path in paths]
    elif os.environ.get("TENSORTRAIL_EXTRAS"):
        config.args = [*map(str, config.rootpath.glob("tests/delivery/test_*.py")), *config.args]


def pytest_sessionstart(session: pytest.Session) -> None:
    """Do the one-time builds first, or their progress would appear in some cell's output."""
    if not hasattr(session.config, "workerinput") and not session.config.option.collectonly:
        capture = session.config.pluginmanager.getplugin("capturemanager")
        with capture.global_and_fixture_disabled():
            warm.compile_headers()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """A notebook's cells share a kernel, so each file stays on one worker unless it says how."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
