"""Re-execute a solved lesson, and store it so that an unchanged lesson gives an empty diff."""

import copy
import hashlib
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import nbclient
import nbformat
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

from ..errors import TensorTrailError
from . import tracks

UNCOMPARED = "nbval-ignore-output"

_CELL_SECONDS = 600


def execute(notebook: Any, **variables: str) -> None:
    """Run every cell in a new kernel of this Python, in an empty folder."""
    client = nbclient.NotebookClient(
        notebook, kernel_name="python3", timeout=_CELL_SECONDS, record_timing=False
    )
    client.extra_arguments = ["--IPKernelApp.log_level=ERROR"]  # or each start warns about TCP
    with tempfile.TemporaryDirectory(prefix="tensortrail-") as folder:
        try:
            client.execute(cwd=folder, env={**os.environ, **variables})
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            raise TensorTrailError(re.sub(r"\x1b\[[\d;]*m", "", str(error))) from None


def refresh(lesson: Path, new_timings: bool = False) -> bool:
    """Store a real run of the lesson, and say whether the file changed."""
    stored = nbformat.read(lesson, as_version=4)
    notebook = copy.deepcopy(stored)
    execute(notebook)
    # Timings differ on every run, so they are replaced only when the code has changed.
    same_code = stored.metadata.get("tensortrail", {}).get("code") == code_digest(stored)
    ids: set[str] = set()
    for cell, before in zip(notebook.cells, stored.cells, strict=True):
        tags = cell.metadata.get("tags")
        cell.metadata = {"tags": sorted(tags)} if tags else {}
        cell.id = _stable_id(cell, ids)
        if cell.cell_type == "code":
            keep = UNCOMPARED in (tags or []) and same_code and not new_timings
            cell.outputs = before.outputs if keep else _merge_streams(cell.outputs)
    notebook.nbformat_minor = 5
    notebook.metadata = {
        "kernelspec": tracks.kernelspec(tracks.of(lesson.resolve())),
        "language_info": {"name": "python"},
        "tensortrail": {"code": code_digest(notebook)},
    }
    text: str = nbformat.writes(nbformat.from_dict(notebook)) + "\n"
    changed = text != lesson.read_text(encoding="utf-8")
    lesson.write_text(text, encoding="utf-8")
    return changed


def code_digest(notebook: Any) -> str:
    """Identifies the code that the stored outputs came from."""
    code = "\0".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    return hashlib.sha256(code.encode()).hexdigest()[:16]


def _stable_id(cell: Any, taken: set[str]) -> str:
    name = hashlib.sha256(cell.source.encode()).hexdigest()[:8]
    while name in taken:
        name += "x"
    taken.add(name)
    return name


def _merge_streams(outputs: list[Any]) -> list[Any]:
    """Where a stream is cut into messages, and how two streams interleave, depends on timing."""
    merged: list[Any] = []
    run: dict[str, Any] = {}
    for output in [*outputs, None]:
        if output is not None and output.output_type == "stream":
            if run.setdefault(output.name, output) is not output:
                run[output.name].text += output.text
        else:
            merged += [run[name] for name in sorted(run)] + [output] * (output is not None)
            run = {}
    return merged
