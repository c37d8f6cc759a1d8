"""The stored workspace of each release. `releases.py NAME` stores today's, under that name."""

import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import nbformat

from tensortrail.course import cells, lessons
from tensortrail.workspace import old_formats

ARCHIVES = Path(__file__).with_name("released")


def names():
    return sorted(file.name.removesuffix(".tar.xz") for file in ARCHIVES.glob("*.tar.xz"))


def unpacked(release, folder):
    with tarfile.open(ARCHIVES / f"{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def lessons_of(folder):
    paths = (lesson.place for lesson in lessons.every() if (folder / lesson.place).exists())
    return {path.as_posix(): nbformat.read(folder / path, 4) for path in paths}


def cell_ids(scratch):
    """What `old_formats.cell_ids` must give."""
    table = {}
    for release in names():
        for place, notebook in lessons_of(unpacked(release, scratch / release)).items():
            ids = zip([x.id for x in notebook.cells], cells.new_ids(notebook.cells), strict=True)
            table.setdefault(place, {}).update(ids)
    return table


def write_table(scratch):
    def entry(old, new):
        return old if new in (old, f"tt-{old}") else f"{old}:{new}"

    table = {x: " ".join(map(entry, ids, ids.values())) for x, ids in cell_ids(scratch).items()}
    old_formats.TABLE.write_text(json.dumps(table, indent=1, sort_keys=True) + "\n")


def store(release, scratch):
    start = [sys.executable, "-m", "tensortrail", "start", scratch / "work", "--no-lab"]
    subprocess.run(start, check=True)
    owner = ["--owner=0", "--group=0", "--numeric-owner"]
    archive = ARCHIVES.absolute() / f"{release}.tar.xz"
    subprocess.run(["tar", *owner, "-cJf", archive, "."], cwd=scratch / "work", check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        store(sys.argv[1], Path(folder))
        write_table(Path(folder))
