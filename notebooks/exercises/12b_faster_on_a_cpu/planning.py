"""The stages of the build, on small models whose layers' harm and cost are known."""

import copy
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from tensortrail.content.diagrams.faster_on_a_cpu import plot_layers
from tensortrail.exercises import Mistake, Stage

Answer = Callable[[nn.Module, Tensor, float], Any]
Job = tuple[nn.Module, Tensor, float]
SLACK = 0.02  # of the tolerance, for another order of adding


def layers_of(model: nn.Module) -> dict[str, Any]:
    return {name: x for name, x in model.named_modules() if isinstance(x, nn.Conv2d | nn.Linear)}


class Judged:
    """What any choice of layers does to one model."""

    @torch.no_grad()
    def __init__(self, model: nn.Module, samples: Tensor) -> None:
        self.model, self.samples = copy.deepcopy(model).eval(), samples
        self.costs: dict[str, int] = {}
        self.ranges: dict[str, tuple[float, float]] = {}
        watched = copy.deepcopy(self.model)
        names = {layer: name for name, layer in layers_of(watched).items()}

        def note(layer: Any, inputs: tuple[Tensor], output: Tensor) -> None:
            self.costs[names[layer]] = output.numel() * layer.weight[0].numel()
            self.ranges[names[layer]] = min(inputs[0].min().item(), 0), inputs[0].max().item()

        for layer in names:
            layer.register_forward_hook(note)
        self.exact = watched(samples)

    @torch.no_grad()
    def change(self, in_float: Collection[str]) -> float:
        trial = copy.deepcopy(self.model)
        for name, layer in layers_of(trial).items():
            if name not in in_float:
                make_int8(layer, *self.ranges[name])
        return float((trial(self.samples) - self.exact).abs().mean())

    def cost(self, names: Collection[str]) -> int:
        return sum(self.costs[name] for name in names)


def make_int8(layer: Any, low: float, high: float) -> None:
    for channel in layer.weight:
        step = channel.abs().max() / 127
        channel.div_(step).round_().mul_(step)
    scale = (high - low) / 255
    levels = scale, round(-low / scale), 0, 255
    layer.register_forward_pre_hook(
        lambda _, inputs: torch.fake_quantize_per_tensor_affine(*inputs, *levels)
    )


class Branches(nn.Module):
    """Layers side by side, so that their changes add up exactly."""

    def __init__(self, layers: Sequence[nn.Module]) -> None:
        super().__init__()
        self.branch = nn.ModuleList(layers)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([layer(x).flatten() for layer in self.branch])


@torch.no_grad()
def branches(tolerance: float, *rows: tuple[float, int, int, int]) -> Job:
    """Each row has a layer's harm, its output channels, its kernel's size and its stride."""
    layers = [nn.Conv2d(4, channels, size, stride) for _, channels, size, stride in rows]
    model, samples = Branches(layers), torch.randn(2, 4, 16, 16)
    judged = Judged(model, samples)
    for (name, layer), (harm, *_) in zip(layers_of(model).items(), rows, strict=True):
        layer.weight *= harm / judged.change(judged.costs.keys() - {name})
    return model, samples, tolerance


def chain() -> Job:
    """Still in training mode, and with a tolerance of about half its whole change."""
    body = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 16, 3, 2), nn.ReLU()]
    head = [nn.Flatten(), nn.Dropout(), nn.Linear(400, 32), nn.ReLU(), nn.Linear(32, 10)]
    model = nn.Sequential(nn.Sequential(*body), nn.Sequential(*head))
    samples = torch.randn(16, 3, 14, 14)
    samples[0, 0, 0, 0] = -60  # which makes the first layer sensitive
    return model, samples, Judged(model, samples).change([]) / 2


def on_the_limit() -> Job:
    """One output channel, and a change that equals the tolerance. Only 0.25 is rounded."""
    layer = nn.Linear(1, 1, bias=False)
    nn.init.constant_(layer.weight, 127)
    return nn.Sequential(layer), torch.tensor([[0], [0.25], [2], [255]]), 127 * 0.25 / 4


def jobs() -> Iterator[Job]:
    yield branches(0.5, (0.1, 4, 1, 1), (1.0, 4, 1, 1))
    yield branches(0.25, *[(0.1, 4, 1, 1)] * 4)
    yield branches(0.5, (0.1, 4, 1, 1), (0.2, 4, 3, 1))
    yield branches(0.05, (0.1, 4, 1, 1), (0.2, 4, 3, 1))
    yield branches(1.2, (0.5, 64, 3, 1), (1.0, 32, 3, 1), (0.3, 2, 1, 1))
    yield chain()
    yield on_the_limit()


def jobs_with_a_bargain() -> Iterator[Job]:
    """In turn: the least harm is wrong, then the most cost, the most weights, the most outputs."""
    yield branches(1.3, (0.6, 2, 1, 1), (0.6, 2, 1, 1), (1.0, 16, 3, 1))
    yield branches(1.1, (1.0, 10, 3, 1), *[(0.25, 8, 3, 1)] * 4)
    yield branches(1.3, (0.9, 8, 3, 8), (1.0, 8, 1, 1))
    yield branches(1.3, (0.9, 8, 1, 1), (1.0, 4, 5, 1))


def chosen(answer: Answer, job: Job) -> tuple[set[str], Judged]:
    model, samples, tolerance = job
    judged = Judged(model, samples)
    names = answer(model, samples, tolerance)
    if not isinstance(names, list | tuple | set) or not all(isinstance(x, str) for x in names):
        raise Mistake(f"It returned {names!r:.80}. It should return a list of names.")
    if unknown := set(names) - judged.costs.keys():
        raise Mistake(f"The model has no Conv2d or Linear called {min(unknown)!r}.")
    if (change := judged.change(names)) > tolerance * (1 + SLACK):
        raise Mistake(
            f"With {sorted(names)} in float32 and the rest in int8, the change is {change:.2g}, "
            f"which is over the tolerance of {tolerance:.2g}."
        )
    return set(names), judged


def is_within(answer: Answer, model: nn.Module, samples: Tensor, tolerance: float) -> None:
    chosen(answer, (model, samples, tolerance))


def has_none_needless(answer: Answer, model: nn.Module, samples: Tensor, tolerance: float) -> None:
    names, judged = chosen(answer, (model, samples, tolerance))
    for name in sorted(names):
        change = judged.change(names - {name})
        if change < tolerance * (1 - SLACK) or change == tolerance:
            raise Mistake(
                f"{name} could go to int8 as well: the change would be {change:.2g}, "
                f"which does not exceed the tolerance of {tolerance:.2g}."
            )


def is_cheap(answer: Answer, model: nn.Module, samples: Tensor, tolerance: float) -> None:
    names, judged = chosen(answer, (model, samples, tolerance))
    counts = range(len(judged.costs) + 1)
    choices = (x for count in counts for x in itertools.combinations(judged.costs, count))
    best = next(x for x in sorted(choices, key=judged.cost) if judged.change(x) <= tolerance)
    if judged.cost(names) > 1.5 * judged.cost(best):
        raise Mistake(
            f"{sorted(names)} cost {judged.cost(names):,} multiplications. {list(best)} would "
            f"be enough, and cost {judged.cost(best):,}."
        )


def makes_few_trials(answer: Answer) -> None:
    model, samples, tolerance = branches(0.55, *[(0.1, 2, 1, 1)] * 12)
    runs, most = itertools.count(1), 3 * 12 + 3

    def count(*_: object) -> None:
        if next(runs) > most:
            raise Mistake(f"It ran a model of 12 layers more than {most} times.")

    model.register_forward_pre_hook(count)
    answer(model, samples, tolerance)


def leaves_the_model(answer: Answer) -> None:
    def facts() -> dict[str, object]:
        modules = list(model.modules())
        return {
            "layers": modules,
            "mode": [x.training for x in modules],
            "weights or statistics": [x.tolist() for x in model.state_dict().values()],
            "hooks": [len(x._forward_hooks) + len(x._forward_pre_hooks) for x in modules],
        }

    model, samples, tolerance = chain()
    before = facts()
    answer(model, samples, tolerance)
    for what, now in facts().items():
        if now != before[what]:
            raise Mistake(f"It changed the {what} of the caller's model. Work on a copy.")


def draw_the_choice(answer: Answer) -> str:
    torch.manual_seed(0)
    names, judged = chosen(answer, chain())
    plot_layers(judged.costs, names, "multiplications")
    return f"The cost of each layer of a small model. You leave {sorted(names)} in float32."


STAGES = [
    Stage("within the tolerance", jobs, use=is_within),
    Stage("nothing needless", jobs, use=has_none_needless),
    Stage("cheap", jobs_with_a_bargain, use=is_cheap),
    Stage("few trials", use=makes_few_trials),
    Stage("the caller's model", use=leaves_the_model),
]
