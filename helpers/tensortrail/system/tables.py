"""Read the helper's tables, such as its remedies, which are kept as .ini files."""

import configparser
import functools
from pathlib import Path


@functools.cache
def read(file: Path) -> dict[str, dict[str, str]]:
    (table := configparser.ConfigParser(interpolation=None)).read_string(file.read_text("utf-8"))
    return {name: dict(table[name]) for name in table.sections()}
