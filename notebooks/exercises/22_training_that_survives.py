import contextlib
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from tensortrail import device
from tensortrail.exercises import Exercise, Mistake, Stage, same

from ..kit import calls, devices, programs
from . import lives

Items = Callable[..., tuple[torch.Tensor, torch.Tensor]]
EPOCHS = 4


def feeds(items: Items, rows: int, columns: int) -> None:
    points, count = 10 * torch.randn(rows, columns), EPOCHS * rows
    state, original = torch.get_rng_state(), points.clone()
    data, targets = items(points, 0, count, 0)
    if not torch.equal(points, original):
        raise Mistake("It changed `points`. A row is a view, so do not add to it in place.")
    if not torch.equal(torch.get_rng_state(), state):
        raise Mistake("It used the default generator, which dropout and other workers share.")
    if (data.shape, targets.shape) != ((count, columns), (count,)):
        raise Mistake("An item's data should have the sizes of one row, and its target none.")
    if targets.is_floating_point():
        raise Mistake(f"An item's target should be an integer, but is {targets.dtype}.")
    orders = targets.view(EPOCHS, rows).tolist()
    for epoch, order in enumerate(orders):
        if sorted(order) != list(range(rows)):
            raise Mistake(f"Epoch {epoch} should have each row once, but has {order}.")
    if len({tuple(order) for order in [*orders, range(rows)]}) <= EPOCHS:
        raise Mistake("Each epoch should be shuffled, into an order of its own.")

    noise = data - points[targets]
    if not 0.08 < noise.std() < 0.12 or noise.mean().abs() > 0.03:
        raise Mistake(
            f"The noise has the mean {noise.mean():.2f} and the standard deviation "
            f"{noise.std():.2f}. They should be near 0 and 0.1."
        )
    if (torch.pdist(noise) < 1e-4).any() or (torch.pdist(noise.t()) < 1e-4).any():
        raise Mistake("Some noise is repeated. Each element, at each position, needs its own.")

    for first, workers in [(rows, 0), (rows + 3, 0), (0, 2), (2 * rows - 1, 3)]:
        got = items(points, first, count - first, workers)
        if not (torch.equal(got[0], data[first:]) and torch.equal(got[1], targets[first:])):
            raise Mistake(
                f"From position {first}, with {workers} workers, it gives other items than a run "
                "that starts at 0 with none."
            )


def settings(kind: str) -> str:
    return f"{'on' if torch.is_autocast_enabled(kind) else 'off'}, {torch.get_autocast_dtype(kind)}"


@contextlib.contextmanager
def autocast_set(kind: str, enabled: bool, dtype: torch.dtype) -> Iterator[None]:
    """Unlike torch.autocast, this needs no such device."""
    before = torch.is_autocast_enabled(kind), torch.get_autocast_dtype(kind)
    torch.set_autocast_enabled(kind, enabled)
    torch.set_autocast_dtype(kind, dtype)
    try:
        yield
    finally:
        torch.set_autocast_enabled(kind, before[0])
        torch.set_autocast_dtype(kind, before[1])
        torch.clear_autocast_cache()


def guards(in_bfloat16: Callable[..., Any], kind: str, was_on: bool, dtype: torch.dtype) -> None:
    inside: list[str] = []
    with autocast_set(kind, was_on, dtype):
        before = settings(kind)
        in_bfloat16(torch.device(kind), lambda: inside.append(settings(kind)) or torch.ones(1))
        after = settings(kind)
        with contextlib.suppress(ZeroDivisionError):
            in_bfloat16(torch.device(kind), lambda: 1 / 0)
        after_an_error = settings(kind)
    if inside != ["on, torch.bfloat16"]:
        raise Mistake(f"Under the guard, autocast for {kind} is {''.join(inside)}.")
    if after != before:
        raise Mistake(f"Autocast for {kind} was ({before}) before the guard, and ({after}) after.")
    if after_an_error != before:
        raise Mistake("When the forward pass throws, the settings are not put back.")

    x, weight = torch.ones(1, 1), torch.ones(1, 1, requires_grad=True)
    with autocast_set("cpu", False, torch.bfloat16):
        in_bfloat16(x.device, lambda: x @ weight)
        weight.detach().add_(1)
        with torch.autocast("cpu"):
            result = x @ weight
    if result.item() != 2:
        raise Mistake("After the guard, the cache still holds a copy of the old weight.")


def publishes(header: Path) -> None:
    program = programs.build(Path(__file__).with_suffix("") / "calls_publish.cpp", header)
    where = str(device())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.safetensors")
        [outcome] = calls.outcomes(program, [(str(path),)], where, env=devices.variables(where))
        *tensors, mode_before, mode_after = outcome.result("The call did not finish.")
        before, after = map(dict, tensors)
        if not path.exists():
            raise Mistake("It wrote no file at `path`.")
        saved = load_file(path)
    if saved.keys() != before.keys():
        raise Mistake(f"The file should have {sorted(before)}, but has {sorted(saved)}.")
    if mode_after != mode_before:
        raise Mistake(f"The model was ({mode_before}) before the call, and ({mode_after}) after.")
    for name, tensor in before.items():
        if after[name].dtype != tensor.dtype or not torch.equal(after[name], tensor):
            raise Mistake(f"It changed the model's own {name}, so training would not be the same.")
        is_parameter = name.endswith(("weight", "bias"))
        same(saved[name], tensor.bfloat16() if is_parameter else tensor, f"The file's {name}")


EXERCISES = [
    Exercise(name="feed", cpp=True, cases=lambda: [(13, 5), (32, 3)], use=feeds),
    Exercise(
        name="autocast",
        cpp=True,
        bug_hunt=True,
        cases=lambda: [
            ("cpu", False, torch.bfloat16),
            ("cpu", True, torch.bfloat16),
            ("cpu", False, torch.float16),
            ("xpu", False, torch.float16),
            ("xpu", True, torch.float16),
        ],
        use=guards,
    ),
    Exercise(name="publish", cpp=True, takes=["file"], cases=lambda: [()], use=publishes),
    Exercise(
        name="train",
        cpp=True,
        takes=["file"],
        stages=[
            Stage("it trains", lambda: [(3, 0), (12, 2)], use=lives.trains),
            Stage(
                "killed in a step",
                lambda: [
                    ([("step", at) for at in (3, 8, 10, 14, 22)], 5),
                    ([("step", 7), ("step", 16)], lives.STEPS_AN_EPOCH),
                ],
                use=lambda header, kills, save_every: lives.survives(header, kills, save_every),
            ),
            Stage(
                "killed in a save",
                lambda: [
                    ([("middle_byte", 4), ("early_byte", 9), ("late_byte", 14)],),
                    ([("before_rename", 9), ("after_rename", 14), ("middle_byte", 22)],),
                ],
                use=lambda header, kills: lives.survives(header, kills),
            ),
            Stage("finished", lambda: [(7,), (10,)], use=lives.stays_finished),
            Stage("damaged", lambda: [(0.9,), (0.0,)], use=lives.keeps_a_damaged_file),
            Stage("the device", use=lambda x: lives.survives(x, [("step", 8)], where="sim:0")),
        ],
        picture=lives.plot_lives,
    ),
]
