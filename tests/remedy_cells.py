"""Run the cells of the table of remedies."""

import os
import re
import shutil
import sysconfig
import zipfile
from pathlib import Path
from unittest import mock

import torch

from tensortrail import CompileError, RunError, run
from tensortrail.course import lessons
from tensortrail.cpp.building import build
from tensortrail.cpp.explaining import remedies
from tensortrail.devices import practice

TABLE = remedies.table("remedies")
PROGRESS = re.compile(r"(?m)^(This build is slow|Compiling .*once only).*\n")


def as_if_saved_on(device, file):
    """An archive names its tensors' device in a pickled string, which follows its length."""

    def pickled(text):
        return b"X" + len(text).to_bytes(4, "little") + text.encode()

    with zipfile.ZipFile(file) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(pickled("cpu") in part for part in parts.values())
    with zipfile.ZipFile(file, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(pickled("cpu"), pickled(device)))


# What a row's Python may use without importing it.
NAMES = {"os": os, "shutil": shutil, "sysconfig": sysconfig, "torch": torch, "Path": Path}
NAMES |= {"run": run, "build": build, "lessons": lessons, "practice": practice}
NAMES |= {"as_if_saved_on": as_if_saved_on}


def rows_with(key):
    """The names of the rows that have the key, and whose cells this environment can run."""
    rows = TABLE.items()
    return [name for name, row in rows if key in row and eval(row.get("needs", "True"), {**NAMES})]


def complaint(shell, capsys, name, key):
    """The error and the warnings of one of that row's cells."""
    with mock.patch.dict(os.environ), mock.patch.dict(shell.user_ns, NAMES):

        def execute(cell):
            exec(shell.transform_cell(re.sub(r"(?m)^\| ", "", cell.strip())), shell.user_ns)

        execute(TABLE[name].get("before", ""))
        capsys.readouterr()
        fault = ""
        try:
            execute(TABLE[name][key])
        except (CompileError, RunError) as error:
            fault = error.brief
    return PROGRESS.sub("", capsys.readouterr().err) + fault


def assert_remedied(name, said):
    """The row's remedy is there, with some word for each of its gaps, and is the only one."""
    parts = re.split(r"NAME|(?:\\\d)+", TABLE[name]["remedy"].replace("\n", " ").replace("`", ""))
    assert re.search(r"(?m)^Remedy: " + r"\S+".join(map(re.escape, parts)) + "$", said), said
    assert said.count("Remedy: ") == 1 and "frame #" not in said, said
