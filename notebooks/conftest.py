"""How nbval runs the lessons: strictly in the pinned environment, and by results elsewhere."""

import base64
import functools
import io
import os
import re
import sys
import tempfile
from pathlib import Path

import nbval.plugin
import numpy
import pytest
from PIL import Image

from tensortrail import device
from tensortrail.course import tracks
from tensortrail.cpp import toolchain


@functools.cache
def why_not_pinned(folder):
    environment = (folder.parent if folder == Path(__file__).parent else folder) / "environment.yml"
    for name, version in re.findall(r"- ([\w-]+)=([\d.]+)", environment.read_text()):
        if not any(Path(sys.prefix, "conda-meta").glob(f"{name}-{version}[.-]*.json")):
            return f"this is not the pinned conda environment (no {name} {version})"
    if os.environ.get("TENSORTRAIL_CXX"):
        return "TENSORTRAIL_CXX chose the compiler"
    on_cpu = not toolchain.has_torch() or device().type == "cpu"
    return "" if on_cpu else f"the device is {device()}"


def pytest_terminal_summary(terminalreporter):
    if reason := why_not_pinned(tracks.lessons_here()[0].parent):
        terminalreporter.write_line(
            f"Lessons were checked by their assertions and exercises, not their text: {reason}."
        )


def pytest_collection_modifyitems(items):
    for item in items:
        if isinstance(item, nbval.plugin.IPyNbCell):
            if why_not_pinned(item.path.parent) and not item.cell.source.startswith("check("):
                item.options["check"] = False
            item.compare_outputs = functools.partial(compare_pictures_too, item)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    """Start each lesson's kernel in an empty folder: it may need no file, and litter none."""
    start = nbval.plugin.RunningKernel

    def start_elsewhere(name, cwd, **options):
        folder = tempfile.TemporaryDirectory(prefix="tensortrail-")
        item.parent.addfinalizer(folder.cleanup)
        return start(name, cwd=folder.name, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nbval.plugin, "RunningKernel", start_elsewhere)
        return (yield)


def compare_pictures_too(item, fresh, stored):
    """nbval itself passes a changed PNG."""
    if not nbval.plugin.IPyNbCell.compare_outputs(item, fresh, stored):
        return False
    item.comparison_traceback = ["A plot differs from the stored one."]
    new, old = pictures(fresh), pictures(stored)
    return len(new) == len(old) and all(map(look_alike, new, old))


def pictures(outputs):
    encoded = [out["data"]["image/png"] for out in outputs if "image/png" in out.get("data", {})]
    return [Image.open(io.BytesIO(base64.b64decode(text))).convert("RGB") for text in encoded]


def look_alike(a, b):
    """Equal but for the odd edge pixel, which may round differently on another processor."""
    if a.size != b.size:
        return False
    difference = numpy.abs(numpy.asarray(a, int) - numpy.asarray(b, int)).max(axis=2)
    return (difference > 24).sum() <= 20
