import io
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _no_signatures_of_the_user(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path_factory.mktemp("jupyter")))


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """Run a release's own `tensortrail` command, and return what it printed."""

    def run(release, *arguments):
        if not (tree := tmp_path_factory.getbasetemp() / f"release-{release}").exists():
            command = ["git", "archive", release, "helpers", "notebooks"]
            packed = io.BytesIO(subprocess.check_output(command, cwd=ROOT))
            with tarfile.open(fileobj=packed) as archive:
                archive.extractall(tree, filter="data")
        command = [sys.executable, "-m", "tensortrail", *map(str, arguments)]
        return subprocess.check_output(command, cwd=tree / "helpers", text=True)

    return run
