import ast
import copy
import functools
import io
import json
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy
import torch
from packaging.version import Version
from torch import nn

from tensortrail import run, weights_file
from tensortrail.content.projects.flaw_finder import cloth
from tensortrail.exercises import Exercise, Mistake, Stage, same

PROJECT = Path(cloth.__file__).parent
IPEX = "intel_extension_for_pytorch"

GRAPHS = Path(__file__).with_suffix("")
FLAT, NESTED, LOOPED = (
    (GRAPHS / f"{name}.ir").read_text("utf-8").rstrip() for name in ("flat", "nested", "looped")
)


def small_models():
    for training in (False, True):
        layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU()
        yield nn.Sequential(*layers).train(training), torch.randn(2, 3, 8, 8)
    partly_frozen = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4).eval(), nn.Dropout())
    partly_frozen[1].running_mean.normal_()
    yield partly_frozen, torch.randn(1, 3, 5, 7)


def watch_optimize(speed_up, model, example):
    import intel_extension_for_pytorch as ipex

    before = copy.deepcopy(model)
    with mock.patch.object(ipex, "optimize", wraps=ipex.optimize) as optimize:
        result = speed_up(model, example)
    if not isinstance(result, nn.Module) or nn.Conv2d in map(type, result.modules()):
        raise Mistake("The result is not a model with IPEX's convolutions.")
    if optimize.called and optimize.call_args.kwargs.get("sample_input") is None:
        raise Mistake("IPEX got no `sample_input`, so it had to guess how to pack the weights.")
    if isinstance(result, torch.jit.ScriptModule) or result.training:
        raise Mistake("The result should be in eval() mode, and not traced.")
    if not model[0].weight.is_contiguous():
        raise Mistake("`optimize` made the caller's model channels-last. Give it a copy.")
    if [x.training for x in model.modules()] != [x.training for x in before.modules()]:
        raise Mistake("`eval()` changed the caller's model. Copy first.")
    same(model.state_dict(), before.state_dict(), "The caller's model")
    with torch.no_grad():
        if not torch.allclose(result(example), before.eval()(example), atol=1e-4):
            raise Mistake("Its outputs differ from the original's in eval() mode.")


Run = tuple[int, int, int, str]  # frames, height, width, and a flag for the script
ONE = (1, 64, 64, "")
FOUR = (4, 64, 64, "")
SIX = (6, 128, 160, "")
IN_BFLOAT16 = (6, 48, 64, "--bfloat16")
DAMAGED = {(1, 48, 48, ""): "conv2.weight", (1, 48, 56, ""): "conv3.bias"}  # and the lost key
RUNS = [ONE, FOUR, SIX, IN_BFLOAT16, *DAMAGED]

_reports: dict[Run, dict[str, Any]] = {}  # of the check in progress, by run


@functools.cache
def checkpoint() -> bytes:
    """The bytes of a state_dict that was saved after ipex.optimize."""
    import intel_extension_for_pytorch as ipex

    model = ipex.optimize(cloth.pretrained(weights_file()))
    torch.save(model.state_dict(), file := io.BytesIO())
    return file.getvalue()


def prepare(folder: str, name: str, case: Run) -> list[str]:
    """Write one run's input files, and return its arguments."""
    *sizes, flag = case
    weights = torch.load(io.BytesIO(checkpoint()))
    if case in DAMAGED:
        del weights[DAMAGED[case]]
    files = [f"{folder}/{name}-{file}" for file in ("weights.pt", "frames.npy", "maps.npy")]
    torch.save(weights, files[0])
    numpy.save(files[1], cloth.frames(*sizes))
    return files + flag.split()


@functools.cache
def old_maps(frames: int, height: int, width: int) -> numpy.ndarray:
    """From the real IPEX script. Always in float32, since its bfloat16 needs more than AVX2."""
    with tempfile.TemporaryDirectory() as folder:
        arguments = prepare(folder, "old", (frames, height, width, ""))
        with (
            mock.patch.object(sys, "argv", ["with_ipex.py", *arguments]),
            mock.patch.object(sys, "path", [str(PROJECT), *sys.path]),
            mock.patch.object(sys, "dont_write_bytecode", True),
        ):
            runpy.run_path(str(PROJECT / "with_ipex.py"))
        return numpy.load(arguments[2])


def run_without_ipex(script: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        runs = [prepare(folder, str(number), case) for number, case in enumerate(RUNS)]
        Path(folder, "runs.json").write_text(json.dumps(runs))
        command = sys.executable, "-B", PROJECT / "trial.py", script, "runs.json"
        run(*command, cwd=folder, timeout=300)
        for number, case in enumerate(RUNS):
            maps = Path(runs[number][2])
            _reports[case] = json.loads(Path(folder, f"{number}.json").read_text())
            _reports[case]["maps"] = numpy.load(maps) if maps.exists() else None


def line_that_imports_ipex(script: Path) -> int | None:
    for node in ast.walk(ast.parse(script.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom) and IPEX in ast.unparse(node):
            return node.lineno
    return None


def finished(case: Run) -> dict[str, Any]:
    report = _reports[case]
    if report["error"]:
        raise Mistake(f"The script stopped with {report['error']}")
    if report["maps"] is None:
        raise Mistake("The script did not write the file that its third argument names.")
    return report


def runs_alone(script: Path) -> None:
    """The first stage makes all the runs, and the others read their reports."""
    _reports.clear()
    if line := line_that_imports_ipex(script):
        raise Mistake(
            f"Line {line} still imports IPEX. Even inside `try`, that makes the results depend on "
            "what is installed, and beside the wrong torch it raises no ImportError."
        )
    run_without_ipex(script)
    finished(ONE)


def equal_maps(script: Path, frames: int, height: int, width: int, flag: str) -> None:
    got, want = finished((frames, height, width, flag))["maps"], old_maps(frames, height, width)
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        raise Mistake(
            f"The maps are {got.dtype} of sizes {list(got.shape)}. "
            f"The old script's are {want.dtype} of sizes {list(want.shape)}."
        )
    if not numpy.isfinite(got).all():
        raise Mistake("The maps hold a NaN or an infinity. The old script's do not.")
    change, allowed = abs(got - want).max() / want.max(), 0.05 if flag else 0.001
    if not change <= allowed:
        raise Mistake(
            f"The maps differ from the old script's by {change:.1%} of its largest distance. "
            f"The limit is {allowed:.1%}."
        )


def convolution_of(case: Run) -> dict[str, Any]:
    if not (convolution := finished(case)["convolution"]):
        raise Mistake("The script ran none of torch's convolutions.")
    return convolution


def really_in_bfloat16(script: Path, frames: int, height: int, width: int, flag: str) -> None:
    equal_maps(script, frames, height, width, flag)
    if convolution_of((frames, height, width, flag))["dtype"] != "c10::BFloat16":
        raise Mistake("With --bfloat16, the convolutions still ran in float32.")


def keeps_the_speed_ups(script: Path, frames: int, height: int, width: int, flag: str) -> None:
    convolution = convolution_of((frames, height, width, flag))
    if convolution["then_normalised"]:
        raise Mistake("The batch normalisations run for every batch. IPEX had folded them away.")
    # After optimize_for_inference, a tensor is in oneDNN's own order, and has no strides.
    if convolution["strides"] and convolution["strides"][1] != 1:
        raise Mistake("The convolutions ran in the usual order. IPEX had made them channels-last.")


def refuses_damage(script: Path) -> None:
    for case, key in DAMAGED.items():
        if not (error := _reports[case]["error"]):
            raise Mistake(
                f"Given a checkpoint with no {key}, the script went on with random weights. "
                "The old script stops with an error."
            )
        if error.startswith(("NameError", "UnboundLocalError", "AttributeError", "TypeError")):
            raise Mistake(f"Given a checkpoint with no {key}, it stopped by accident, with {error}")


def flaws_found(script: Path) -> str:
    from matplotlib import pyplot

    frames, theirs, ours = cloth.frames(*SIX[:3]), old_maps(*SIX[:3]), finished(SIX)["maps"]
    scale = {"cmap": "magma", "vmin": 0, "vmax": round(float(theirs.max()))}
    _, axes = pyplot.subplots(3, 3, figsize=(6, 4.9), layout="tight")
    for column, (frame, old, new) in enumerate(axes.T):
        frame.imshow(frames[column, 0], cmap="gray", vmin=-2, vmax=2)
        old.imshow(theirs[column], **scale)
        new.imshow(ours[column], **scale)
    pyplot.setp(axes, xticks=[], yticks=[])
    for axis, label in zip(axes[:, 0], ["the frame", "with IPEX", "your script"], strict=True):
        axis.set_ylabel(label)
    return "Cloth with a pulled thread, a hole and a stain, above the old script's maps and yours."


EXERCISES = [
    Exercise(
        name="versions_match",
        cases=lambda: [
            ("2.8.0", "2.8.0"),
            ("2.13.0", "2.8.0"),
            ("2.8.0+xpu", "2.8.10+xpu"),
            ("2.10.0", "2.1.40+xpu"),
            ("2.1.0a0+cxx11.abi", "2.1.10+xpu"),
            ("1.8.0", "2.8.0"),
            ("2.1.0", "2.10.0"),
            ("2.10.0", "2.11.0"),
            ("2.10.0", "2.10.10+xpu"),
        ],
        reference=lambda ours, theirs: Version(ours).release[:2] == Version(theirs).release[:2],
    ),
    Exercise(
        name="speed_up",
        bug_hunt=True,
        cases=small_models,
        use=watch_optimize,
    ),
    Exercise(
        name="count_nodes",
        cpp=True,
        cases=lambda: [
            (FLAT, "relu"),
            (FLAT, "ipex"),
            (NESTED, "relu"),
            (NESTED, "If"),
            (FLAT, "aten"),
            (LOOPED, "relu"),
        ],
        reference=lambda text, word: text.count(word),
        reminder="The count should include the nodes inside every node's blocks, at any depth.",
    ),
    Exercise(
        name="migrate",
        takes=["file"],
        stages=[
            Stage("It runs without IPEX", use=runs_alone),
            Stage(
                "Equal maps",
                lambda: [ONE],
                use=equal_maps,
                reminder="Did every saved weight and bias reach the model? Is it in eval() mode?",
            ),
            Stage("Any frames", lambda: [FOUR, SIX], use=equal_maps),
            Stage("bfloat16", lambda: [IN_BFLOAT16], use=really_in_bfloat16),
            Stage("The speed-ups stay", lambda: [SIX, IN_BFLOAT16], use=keeps_the_speed_ups),
            Stage("A damaged checkpoint", use=refuses_damage),
        ],
        picture=flaws_found,
    ),
]
