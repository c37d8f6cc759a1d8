import os
import shlex
from pathlib import Path

import pytest

from tensortrail.course import tracks, warm

# Tests run two at a time, and an idle OpenMP thread that spins would starve the other's.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def pytest_configure(config: pytest.Config) -> None:
    """In a track's environment, test that track, and whatever its `also.txt` names."""
    if (track := tracks.current()) and config.args_source != config.ArgsSource.ARGS:
        own = config.rootpath / "tests" / "tracks" / track
        also = (own / "also.txt").read_text() if (own / "also.txt").exists() else ""
        paths = [f"notebooks/tracks/{track}", "tests/test_lessons.py", own]
        paths += shlex.split(also, comments=True)
        config.args = [str(config.rootpath / path) for path in paths]


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    """`./lab test --extras` has installed what this folder needs, so it overrides norecursedirs."""
    wanted = collection_path.name == "delivery" and os.environ.get("TENSORTRAIL_EXTRAS")
    return False if wanted else None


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
