import copy
import functools
import tempfile
import warnings
from pathlib import Path

import torch
from torch import nn

from tensortrail import restore_torchscript
from tensortrail.exercises import Exercise, Mistake, Wrong

restore_torchscript()  # a C++ answer is checked in a process of its own


def quietly(function):
    """The verdict explains a tracer's warning better than a flood of them would."""

    @functools.wraps(function)
    def wrapped(*arguments):
        with warnings.catch_warnings(), tempfile.TemporaryDirectory() as folder:
            warnings.simplefilter("ignore")
            return function(str(Path(folder, "model.pt")), *arguments)

    return wrapped


@quietly
def on_a_saved_model(path, best_class, x):
    torch.jit.trace(nn.Linear(3, 5).eval(), torch.ones(1, 3)).save(path)
    return best_class(path, x)


@quietly
def through_a_trace(_, limit, example, v):
    traced = torch.jit.trace(limit, example)
    return {f"Traced with {example.tolist()}, the result for {v.tolist()}": traced(v)}


def limit_cases():
    long, short = [3.0, 4.0], [0.25, 0.5]
    for example, v in [(long, [0.0, 2.0]), (long, short), (short, long), (long, [0.0, 0.0])]:
        yield torch.tensor(example), torch.tensor(v)


def models_left_in_training():
    yield nn.Sequential(nn.Linear(3, 4), nn.Dropout(0.5)), torch.randn(2, 3)
    yield nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 2)), torch.randn(4, 3)
    yield nn.Linear(3, 2).eval(), torch.randn(1, 3)


@quietly
def save_then_load(path, save_for_cpp, model, example):
    other = torch.randn(3, 3)
    save_for_cpp(copy.deepcopy(model), example, path)
    if not Path(path).exists():
        raise Mistake("Nothing was saved at `path`.")
    try:
        loaded = torch.jit.load(path)
    except RuntimeError:
        raise Mistake("The file is not TorchScript, so C++ could not load it.") from None
    return {"On a new input, the saved model's output": loaded(other).detach()}


class Movable(nn.Module):
    def __init__(self):
        super().__init__()
        self.shift = nn.Buffer(torch.arange(3))

    def forward(self, x):
        return x + self.shift


@quietly
def trace_then_move(_, model_class, x, device):
    traced = torch.jit.trace(model_class(), torch.ones(3)).to(device)
    try:
        return traced(x.to(device))
    except RuntimeError as error:
        if "device" not in str(error):
            raise
        raise Mistake(f"When the trace moved to {device}, `shift` stayed on the CPU.") from None


EXERCISES = [
    Exercise(
        name="best_class",
        cpp=True,
        cases=lambda: [(torch.randn(2, 3),), (torch.randn(1, 3),), (torch.randn(3, 7).t(),)],
        use=on_a_saved_model,
        reference=lambda path, x: torch.jit.load(path)(x).argmax(1),
        hints=[
            "`torch::jit::load(path)` gives a module, and its `forward({x})` gives an `IValue`.",
            "Unbox it with `toTensor()`. `argmax` needs the dimension that holds the classes.",
        ],
        reasoning="""
            The braces in `forward({x})` build the vector of `IValue`s. The scores are
            batch × classes, so `argmax(1)` gives one index per row; with no dimension it would
            give a single index into the flattened batch. A real program loads once, and calls
            `forward` many times.
        """,
        wrong=[
            Wrong(
                "return torch::jit::load(path).forward({x}).toTensor().argmax();",
                "has sizes []; it should have [2]",
            ),
            Wrong(
                "return torch::jit::load(path).forward({x}).toTensor().argmax(0);",
                "has sizes [5]; it should have [2]",
            ),
        ],
    ),
    Exercise(
        name="limit",
        bug_hunt=True,
        cases=limit_cases,
        use=through_a_trace,
        reference=lambda v: torch.where(v.norm() > 1, v / v.norm(), v),
        hints=[
            "Two things leave the tracer's sight: `.item()`, and the `if`. Both must go.",
            "`torch.where(condition, a, b)` is an `if` that is a tensor operation. So is `clamp`.",
        ],
        reasoning="""
            `.item()` froze the length, and `if` froze the choice. Dividing by the length,
            clamped to at least 1, needs neither, and never divides by zero.
            `torch.where(length > 1, v / length, v)` works too: it computes both sides, and
            the choice is made each time that the graph runs.
        """,
        wrong=[
            Wrong(
                "length = v.norm()\nreturn v / length if length > 1 else v",
                "Traced with [3.0, 4.0], the result for [0.25, 0.5] has the value",
            ),
            Wrong("return v / max(v.norm().item(), 1)", "the value 0.4 at [1]; it should be 1"),
        ],
    ),
    Exercise(
        name="save_for_cpp",
        reminder="The model may arrive in training mode.",
        cases=models_left_in_training,
        use=save_then_load,
        reference=lambda model, x, path: torch.jit.save(torch.jit.trace(model.eval(), x), path),
        tolerance=1e-5,
        hints=[
            "There are three steps: set the mode, trace, and save. Their order matters.",
            "Use the trace's own `save` method. `torch.save` writes something else.",
        ],
        reasoning="""
            `eval()` comes first, because the trace records what dropout and batch normalisation
            do at that moment. Tracing in training mode even changes the model, since batch
            normalisation updates its statistics from the example.
        """,
        wrong=[
            Wrong("torch.jit.trace(model, example).eval().save(path)", "output has the value"),
            Wrong("torch.save(model.eval().state_dict(), path)", "not TorchScript"),
        ],
    ),
    Exercise(
        name="movable",
        cases=lambda: [(torch.tensor([5.0, 5.0, 5.0]), "cpu"), (torch.ones(2, 3), "meta")],
        use=trace_then_move,
        reference=Movable,
        hints=[
            "`forward` expects `self.shift` to hold 0, 1, 2.",
            'A plain attribute is traced as a constant. Register it under the name `"shift"`.',
        ],
        reasoning="""
            A buffer is part of the module's state, so the graph looks it up on each run, and
            `.to(device)` moves it. `self.shift = torch.arange(3)` looks the same from Python,
            but the tracer copies such a tensor into the graph as a constant, and `.to()` does
            not touch constants.
        """,
        wrong=[
            Wrong("self.shift = torch.arange(3)", "stayed on the CPU"),
            Wrong('self.register_buffer("shift", torch.ones(3))', "the value 6 at [0]"),
        ],
    ),
]
