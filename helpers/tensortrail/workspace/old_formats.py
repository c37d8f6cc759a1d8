"""What only a workspace from an earlier release needs. docs/workspace.md has each format."""

import functools
import json
from pathlib import Path

from ..course.cells import Origin

TABLE = Path(__file__).with_name("released_ids.json")


@functools.cache
def cell_ids() -> dict[str, dict[str, str]]:
    """For each lesson, the id of each cell that has been released, and today's form of that id."""
    table = {}
    for place, entries in json.loads(TABLE.read_bytes()).items():
        pairs = (entry.partition(":") for entry in entries.split())
        table[place] = {old: new or f"tt-{old.removeprefix('tt-')}" for old, _, new in pairs}
    return table


@functools.cache
def blanks() -> set[str]:
    """The digests of the answer cells that were handed out under those ids."""
    origins = (Origin.of(id) for ids in cell_ids().values() for id in ids.values())
    return {origin.digest for origin in origins if origin and origin.exercise}
