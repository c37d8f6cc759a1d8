"""What only a workspace from an earlier release needs. docs/workspace.md has each format."""

import functools
import json
from pathlib import Path

from ..course.cells import Origin


@functools.cache
def cell_ids() -> dict[str, dict[str, str]]:
    """For each lesson that was released with other ids, today's form of each."""
    table = json.loads(Path(__file__).with_name("released_ids.json").read_bytes())
    return {
        place: {old: new or f"tt-{old}" for old, _, new in (x.partition(":") for x in ids.split())}
        for place, ids in table.items()
    }


@functools.cache
def blanks() -> set[str]:
    """The digests of the answer cells that were handed out under those ids."""
    origins = (Origin.of(id) for ids in cell_ids().values() for id in ids.values())
    return {origin.digest for origin in origins if origin and origin.exercise}
