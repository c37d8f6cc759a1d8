"""One-line remedies for errors whose own words do not say what to do."""

import configparser
import functools
import re
from pathlib import Path


@functools.cache
def table(name: str) -> list[dict[str, str]]:
    """The sections of one of the tables in advice/, in order."""
    file = configparser.ConfigParser(interpolation=None)
    file.read_string((Path(__file__).with_name("advice") / f"{name}.ini").read_text("utf-8"))
    return [dict(file[section]) for section in file.sections()]


def for_message(message: str) -> str:
    """The remedy for an error message, or an empty string."""
    for row in table("remedies"):
        if found := re.search(row["message"], message):
            return f"Remedy: {found.expand(row['remedy'])}".replace("\n", " ")
    return ""
