"""One-line remedies for errors whose own words do not say what to do."""

import re
from pathlib import Path

from ...system import tables

_ADVICE = Path(__file__).with_name("advice")


def table(name: str) -> list[dict[str, str]]:
    return list(tables.read(_ADVICE / f"{name}.ini").values())


def for_message(message: str) -> str:
    """The remedy for an error message, or an empty string."""
    for row in table("remedies"):
        if found := re.search(row["message"], message):
            return f"Remedy: {found.expand(row['remedy'])}".replace("\n", " ")
    return ""
