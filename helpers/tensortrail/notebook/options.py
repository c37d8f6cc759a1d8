"""The option lines of the C++ magics."""

import argparse
import contextlib
import keyword
import math
import shlex
from pathlib import Path
from typing import NoReturn

from ..cpp.building.toolchain import SYCL_FLAG, SYCL_SUFFIX
from ..cpp.program import DEFAULT_TIMEOUT
from ..errors import UsageError

_FREE_TEXT = ("--args", "--flags", "--match")


class _Parser(argparse.ArgumentParser):
    def __init__(self, magic: str) -> None:
        super().__init__(magic, allow_abbrev=False, add_help=False)
        self.add_argument("--flags", type=_words, action="extend", default=[])
        self.add_argument("--sycl", dest="flags", action="append_const", const=SYCL_FLAG)
        self.add_argument("--expect", choices=["compile-error", "failure"])
        self.add_argument("--match", metavar="TEXT")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage().strip()}")

    def parse_line(self, line: str) -> argparse.Namespace:
        try:
            words = _words(line)
        except argparse.ArgumentTypeError as error:
            self.error(str(error))
        # argparse would take the value in `--flags "-O2"` for an option.
        joined: list[str] = []
        for word in words:
            if joined and joined[-1] in _FREE_TEXT:
                joined[-1] += f"={word}"
            else:
                joined.append(word)
        options = self.parse_args(joined)
        if options.match is not None and not options.expect:
            self.error("--match needs --expect")
        return options


def parser(magic: str) -> _Parser:
    made = _Parser(f"%%{magic}")
    if magic == "cpp_module":
        made.add_argument("name", type=_name, metavar="NAME")
    elif magic == "cpp_header":
        made.add_argument("file", type=_header, metavar="FILE")
    else:
        for option, dest in [("--in", "inputs"), ("--out", "outputs"), ("--show", "shown")]:
            made.add_argument(
                option, dest=dest, type=_name, action="append", default=[], metavar="NAME"
            )
        made.add_argument("--args", type=_words, action="extend", default=[])
        made.add_argument("--save", type=Path, metavar="DIR")
        made.add_argument("--name", type=_name, metavar="NAME")
        made.add_argument("--sanitize", action="store_true")
        made.add_argument("--timeout", type=_positive, default=DEFAULT_TIMEOUT, metavar="SECONDS")
        made.add_argument("--memory", type=_positive, metavar="GB")
    return made


def for_program(line: str) -> argparse.Namespace:
    options = (made := parser("cpp")).parse_line(line)
    if options.sanitize and any(x == SYCL_FLAG or x.endswith(SYCL_SUFFIX) for x in options.flags):
        made.error("--sanitize cannot see a SYCL device's memory, so it does not go with SYCL")
    if options.name and (options.outputs or options.shown or options.save or options.expect):
        made.error(
            "--name builds without running, so it takes no --out, --show, --save or --expect"
        )
    return options


def for_file(line: str) -> Path:
    with contextlib.suppress(argparse.ArgumentTypeError):
        if len(words := _words(line)) == 1 and Path(words[0]).name:
            return Path(words[0])
    raise UsageError("%%write takes one file's name, as in %%write out/app/CMakeLists.txt")


def for_module(line: str) -> argparse.Namespace:
    return parser("cpp_module").parse_line(line)


def _header(text: str) -> Path:
    if (file := Path(text)).suffix.lower() not in (".h", ".hpp", ".hh", ".hxx"):
        raise argparse.ArgumentTypeError(f"{text!r} is not a header's name, such as tools.h")
    return file


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"cannot split {text!r}: {error}") from None


def _name(text: str) -> str:
    if not text.isidentifier() or keyword.iskeyword(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a variable's name")
    return text


def _positive(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
