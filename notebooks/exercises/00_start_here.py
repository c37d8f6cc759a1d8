import torch

from tensortrail.exercises import Exercise


def matrices():
    yield (torch.arange(6).view(2, 3),)
    yield (torch.arange(9.0).view(3, 3),)
    yield (torch.arange(12).view(3, 4).t(),)
    yield (torch.arange(20).view(4, 5)[1:, 1:3],)
    yield (torch.arange(3).view(3, 1),)
    yield (torch.tensor([[0.5, 1.5, 2.5]], dtype=torch.float64),)
    yield (torch.ones(0, 3),)


def float_tensors():
    yield (torch.tensor([1.0, 2.0, 6.0]),)
    yield (torch.tensor([[1.0, 2.0], [4.0, 9.0]]),)
    yield (torch.arange(6.0, dtype=torch.float64).view(2, 3).t(),)
    yield (torch.tensor(5.0),)
    yield (torch.tensor([0.1, 0.2, 0.7], dtype=torch.float64),)
    yield (torch.tensor([2.5], dtype=torch.float16),)
    yield (torch.ones(0),)


def factors_and_tensors():
    yield 3.0, torch.tensor([1.0, 2.0])
    yield 0.5, torch.arange(6.0).view(2, 3).t()
    yield 0.1, torch.tensor([0.7], dtype=torch.float64)
    yield -1.5, torch.tensor(3)
    yield 2.0, torch.ones(0)


def use_two_scalers(make_scaler, factor, t):
    """A second scaler takes over the stack slot where a dangling `factor` would point."""
    first, second = make_scaler(factor), make_scaler(-100.0)
    return {"The first scaler's result": first(t), "A second scaler's result": second(t)}


EXERCISES = [
    Exercise(
        name="last_column",
        cases=matrices,
        reference=lambda matrix: matrix.select(1, -1),
        memory=True,
    ),
    Exercise(
        name="centre",
        cpp=True,
        cases=float_tensors,
        reference=lambda t: t - t.mean(),
    ),
    Exercise(
        name="clip",
        cpp=True,
        bug_hunt=True,
        cases=lambda: [([3, -1, 4],), ([-5, -6],), ([0, 1, 2**40, -(2**40)],), ([-1],), ([],)],
        reference=lambda numbers: [max(n, 0) for n in numbers],
    ),
    Exercise(
        name="make_scaler",
        reminder="The lambda needs an exact copy of factor, which dies when make_scaler returns.",
        cpp=True,
        cases=factors_and_tensors,
        use=use_two_scalers,
        reference=lambda factor: lambda t: t * factor,
    ),
]
