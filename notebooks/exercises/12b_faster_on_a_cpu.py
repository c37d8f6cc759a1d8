import copy
from collections.abc import Iterator

import torch
from torch import nn

from tensortrail.exercises import Exercise, same

from . import planning


def layers():
    sizes = [(2, 2, 1, 1), (3, 3, 3, 3), (4, 2, 3, 3), (1, 3, 1, 2)]
    for each, eps in zip(sizes, [1e-5, 1e-5, 0.5, 0.1], strict=True):
        dtype = torch.float64 if each[0] == 1 else torch.float32
        norm = nn.BatchNorm2d(each[0], eps, dtype=dtype).eval().requires_grad_(False)
        for numbers in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            numbers.uniform_(0.5, 2)
        norm.weight[0] *= -1
        yield torch.randn(each, dtype=dtype), norm


def watch_the_norm(fold, weight, norm):
    before = copy.deepcopy(norm)
    result = fold(weight, norm)
    for name, tensor in before.state_dict().items():
        same(getattr(norm, name), tensor, f"After the call, norm.{name}")
    return result


def fold(weight, norm):
    statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
    return tuple(x.detach() for x in nn.utils.fuse_conv_bn_weights(weight, None, *statistics))


def values_and_levels() -> Iterator[tuple[torch.Tensor, float, int]]:
    yield torch.tensor([0.0, 0.29, 2.0]), 0.1, 10
    yield torch.tensor([24.5, 25.0, 1e12]), 0.1, 10
    yield torch.tensor([-0.21, -0.94, -1.0, -1.2, -1e12]), 0.1, 10
    yield torch.tensor([[0.2, 0.3], [127.2, 127.4]]).T, 0.5, 0
    yield torch.tensor(-3.1, dtype=torch.float64), 2.0, 128
    yield torch.zeros(0), 1.0, 0


def quantise(x: torch.Tensor, scale: float, zero_point: int) -> torch.Tensor:
    values = (torch.arange(256) - zero_point) * scale
    inside = x.clamp(values[0].item(), values[-1].item())
    return (inside[..., None] - values).abs().argmin(-1).byte()


def values_and_highs() -> Iterator[tuple[torch.Tensor, list[float]]]:
    yield torch.tensor([0.3, 1.0, 2.0]), [1.0, 2.0, 50.0]
    for count in (1000, 300_000):
        x = torch.rand(count)
        x[0] = 2.5 if count > 1000 else 10
        yield x.reshape(10, -1), [10.0, 0.5, 1.0, 100.0]
    yield torch.arange(256.0), [254.0, 256.0, 255.0]
    yield torch.tensor([0.0, 256.0]), [255.0, 256.25, 257.5]  # decided by the highest level


def best_high(x: torch.Tensor, highs: list[float]) -> float:
    errors = [((x * 255 / high).round().clamp(max=255) * high / 255 - x).norm() for high in highs]
    return highs[errors.index(min(errors))]


EXERCISES = [
    Exercise(name="fold", cases=layers, use=watch_the_norm, reference=fold, tolerance=1e-5),
    Exercise(
        name="quantise",
        cpp=True,
        bug_hunt=True,
        cases=values_and_levels,
        reference=quantise,
    ),
    Exercise(
        name="best_high",
        cases=values_and_highs,
        reference=best_high,
        reminder="Level 0 stands for 0, and the last level, 255, for high. Square the errors.",
    ),
    Exercise(name="float_layers", stages=planning.STAGES, picture=planning.draw_the_choice),
]
