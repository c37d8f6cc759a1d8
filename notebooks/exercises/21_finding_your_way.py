import torch
import torch.nn.functional as F

from tensortrail.exercises import Exercise, Mistake, Stage

from . import melody


def sensor_readings():
    yield (torch.tensor([[0.0, 0.5, 2.0], [1.0, -1.0, 0.25]]),)
    yield (torch.tensor([[1.0, torch.nan, 0.0, 3.0, 0.5], [0.5, 1.0, 2.0, 4.0, torch.nan]]),)
    yield (torch.randn(1, 1),)
    yield (torch.randn(3, 200),)
    yield (torch.randn(30, 4, dtype=torch.float64).t(),)
    yield (torch.randn(2, 12, 3),)


def spike(readings):
    typical = torch.nanmedian(readings, dim=1).values
    high = torch.nanquantile(readings, 0.9, dim=1, interpolation="higher")
    return torch.special.expit(high - typical)


def predictions():
    input, target = torch.tensor([1.0, -2.0, 0.5]), torch.tensor([0.25, 1.0, 0.5])
    yield input[:1], target[:1], torch.tensor([2.0])
    yield input, target, torch.tensor([2.0, 0.5, 4.0])
    yield torch.randn(2, 3).double(), torch.randn(3, 2).double().t(), torch.rand(2, 3).double() + 1
    yield input.double(), target.double(), torch.tensor([2.0, 1e-8, 0.0]).double()
    yield input, target, torch.tensor([2.0, -1e-8, 1.0])


def loss_and_gradients(gaussian_loss, input, target, var):
    leaves = [each.detach().requires_grad_() for each in (input, target, var)]
    before = var.clone()
    loss = gaussian_loss(*leaves)
    if not torch.equal(var, before):  # exactly: the clamp moves it by less than the tolerance
        raise Mistake("It changed the caller's `var`. Clamp a copy.")
    if not loss.requires_grad:
        raise Mistake("The loss has no gradient. End any guard before you compute it.")
    gradients = torch.autograd.grad(loss.sum(), leaves, materialize_grads=True)
    names = [f"The gradient of {name}" for name in ("input", "target", "var")]
    return {"The loss": loss.detach(), **dict(zip(names, gradients, strict=True))}


def systems():
    a = torch.tensor([[2.0, 1.0], [0.0, 4.0]])
    yield a, torch.tensor([[1.0, 3.0], [2.0, -8.0]]), 0.0
    yield a, torch.tensor([[0.25, 3.0, -1.0], [0.125, -8.0, -0.25]]), 0.2
    yield torch.eye(2), torch.tensor([[0.5], [-0.25]]), 0.5
    yield torch.randn(4, 4).double().t() + 8 * torch.eye(4), torch.randn(4, 3).double(), 0.05
    yield a, torch.ones(2, 0), 0.1
    yield a, torch.ones(2), 0.1
    yield a, torch.ones(3, 2, 2), 0.1


def clean_solve(a, b, tiny):
    if b.dim() != 2:
        raise ValueError("like the original, it takes only a matrix for b")
    x = torch.linalg.solve(a, b)
    return x.masked_fill(x.abs() < tiny, 0).contiguous()


EXERCISES = [
    Exercise(
        name="spike",
        cpp=True,
        cases=sensor_readings,
        reference=spike,
        reminder="Count your arguments against each declaration. C++ turns a string into a bool "
        "without a warning.",
    ),
    Exercise(
        name="gaussian_loss",
        cpp=True,
        cases=predictions,
        use=loss_and_gradients,
        reference=F.gaussian_nll_loss,
        tolerance=1e-5,
        reminder="Follow the source line by line, with its check, its `clone` and its `no_grad`.",
    ),
    Exercise(
        name="clean_solve",
        cpp=True,
        bug_hunt=True,
        cases=systems,
        reference=clean_solve,
        strides=True,
        tolerance=1e-5,
        reminder="Keep all that the original did. A replacement may take its arguments in another "
        "order: call `torch.solve(b, a)` in Python, and read the whole error.",
    ),
    Exercise(
        name="melody",
        cpp=True,
        takes=("module",),
        reference=melody,
        tolerance=1e-4,
        seconds=60,  # the first arithmetic on meta imports much of torch
        picture=melody.plot_tune,
        stages=[
            Stage(
                "spectrogram",
                melody.recordings,
                use=melody.calls_spectrogram,
                reminder="Python's `stft` pads its input first, and only one C++ overload does. "
                "Check the window too: is it symmetric, or periodic?",
            ),
            Stage(
                "its check",
                melody.odd_betas,
                use=melody.calls_spectrogram,
                reminder="The source of Python's `kaiser` has a check that no operator makes.",
            ),
            Stage(
                "pitches",
                melody.spectrograms,
                use=melody.calls_pitches,
                reminder="Give every option that Python gives. In C++, `1 / rate` is 0.",
            ),
            Stage(
                "notes",
                melody.pitches_and_edges,
                use=melody.calls_notes,
                reminder="Read both declarations for the place of each bool, and of each result.",
            ),
            Stage(
                "any device",
                melody.on_meta,
                use=melody.calls_both,
                reminder="Give each new tensor the `options()` of the input.",
            ),
        ],
    ),
]
