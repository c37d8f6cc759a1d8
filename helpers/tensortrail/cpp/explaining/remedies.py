"""What to do about an error. advice/remedies.ini has every remedy, and says what its keys mean."""

import re
from pathlib import Path

from ...system import tables

Row = dict[str, str]


def table(name: str) -> dict[str, Row]:
    return tables.read(Path(__file__).with_name("advice") / f"{name}.ini")


def sign(name: str) -> re.Pattern[str]:
    """One of the expressions in advice/signs.ini, by which a tool's output is read."""
    return re.compile(table("signs")["signs"][name].replace("\n", ""), re.MULTILINE)


def spellings(row: Row) -> list[tuple[str, str]]:
    """What NAME stands for, in what was written and in what to write."""
    pairs = (re.split(r"(?<=\w)=", name) for name in row["names"].split())
    return [(pair[0], pair[-1]) for pair in pairs]


def patterns(row: Row) -> list[tuple[str, str]]:
    """For each of the row's names, the regular expression and the remedy."""
    message, remedy = "|".join(row["message"].strip().splitlines()), row["remedy"]
    pairs = spellings(row) if message else []
    return [(message.replace("NAME", old), remedy.replace("NAME", new)) for old, new in pairs]


def for_message(message: str, in_cell: bool = False) -> str:
    """The remedy for an error message, or an empty string."""
    for row in table("remedies").values():
        for pattern, remedy in patterns(row) if in_cell or not row["only"] else []:
            if remedy and (found := re.search(pattern, message)):
                return _worded(found.expand(remedy))
    return ""


def named(section: str, name: str = "NAME") -> str:
    """A remedy that no message is enough to choose."""
    return _worded(table("remedies")[section]["remedy"].replace("NAME", name))


def _worded(remedy: str) -> str:
    return "Remedy: " + remedy.replace("\n", " ").replace("`", "")
