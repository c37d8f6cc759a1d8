"""The locks are current, and this environment is what its lock says."""

import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from tensortrail.course import lessons

ROOT = Path(__file__).parents[2]
SOURCES = ["environment.yml", "helpers/tensortrail/cpp/support/clang.yml"]
SOURCES += [str(path.relative_to(ROOT)) for path in ROOT.glob("notebooks/tracks/*/environment.yml")]


@pytest.mark.parametrize("sources", [*SOURCES, "classroom/extras.yml environment.lock.yml"])
def test_the_lock_is_from_todays_source(sources):
    command = ["bash", "-c", f"source helpers/launcher/locks.sh; lock_heading {sources}"]
    heading, *lines = (ROOT / sources.split()[0]).with_suffix(".lock.yml").read_text().splitlines()
    assert heading == subprocess.check_output(command, cwd=ROOT, text=True).strip(), "./lab lock"
    exact = r"  - [\w.+-]+=[\w.+!]+=[\w.+]+|  - pip:|      - [\w.-]+==[\w.+!]+"
    assert [line for line in lines[3:] if not re.fullmatch(exact, line)] == []


def test_this_environment_has_every_locked_package():
    records, track = Path(sys.prefix, "conda-meta"), lessons.current_track()
    if not (records.is_dir() and Path(sys.prefix, ".lab-installed").exists()):
        pytest.skip("this is not the launcher's conda environment")
    folder = ROOT / "notebooks/tracks" / track if track else ROOT
    lock = (folder / "environment.lock.yml").read_text()
    pins = re.findall(r"^  - (\S+)=(\S+)=(\S+)$", lock, re.MULTILINE)
    assert pins and [pin for pin in pins if not (records / f"{'-'.join(pin)}.json").exists()] == []
    for name, version in re.findall(r"- (\S+)==(\S+)", lock):
        assert metadata.version(name) == version
