import torch

from tensortrail.exercises import Exercise, Mistake, Stage, refuses, same

from . import meter

HEIGHT, WIDTH = 6, 8


def signals():
    yield (torch.tensor([0.0, 2.0, 6.0]),)
    yield (torch.arange(0.0, 60, 10).view(3, 2)[:, 1],)
    yield (torch.arange(8.0).square()[3:],)
    yield (torch.tensor([5.0]),)
    yield (torch.tensor([0.1, -0.25, 0.7]),)
    yield (torch.tensor([9.0, 0.5])[1:].expand(3),)
    yield (torch.ones(3, 2),)
    yield (torch.tensor(5.0),)
    yield (torch.ones(0),)


def smooth(signal):
    if signal.dim() != 1 or signal.numel() == 0:
        raise ValueError("like the original, it takes only a vector with elements")
    return (signal[:-1] + signal[1:]) / 2


def measurements():
    eighths = torch.arange(9.0) / 8
    yield torch.tensor([0.1, 0.6, 0.7]), 2
    yield eighths[1:8:2], 4
    yield torch.tensor([1.0, 0.0]), 2
    yield eighths.view(3, 3).t(), 4
    yield eighths[6:7].expand(5), 3
    yield torch.tensor([0.49, 0.5, 0.99]), 2
    yield torch.tensor(1.0), 1
    yield torch.ones(0), 3


def histogram(values, bins):
    return torch.bincount((values.flatten() * bins).long().clamp(max=bins - 1), minlength=bins)


def gradients_and_points():
    points = torch.tensor([[3.0, 4.0], [-0.5, 1.2], [0.0, 0.0], [0.0, -2.0]])
    grad = torch.tensor([2.0, -0.5, 3.0, 0.25])
    yield grad[:1], points[:1]
    yield grad[:2], points[:2]
    yield grad, points
    yield grad[1].expand(4), points
    yield grad.double(), points.double() * 1e-9
    yield grad[:2].double(), points.double().t()
    yield grad[:0], points[:0]


def length_backward(grad, points):
    points = points.detach().requires_grad_()
    return torch.autograd.grad(points.norm(dim=1), points, grad)[0]


def doubles(values):
    return torch.tensor(values, dtype=torch.float64)


def cones(points, weights, radius):
    rows, columns = torch.meshgrid(torch.arange(HEIGHT), torch.arange(WIDTH), indexing="ij")
    centres = torch.stack([columns, rows], dim=-1)
    distances = (centres[:, :, None] - points).norm(dim=-1)
    return ((1 - distances / radius).relu() * (weights if weights.numel() else 1)).sum(dim=-1)


def same_doubles(got, want, subject):
    same(got, want, subject, tolerance=1e-5)
    if not torch.allclose(got, want, rtol=1e-9, atol=1e-9):
        raise Mistake(
            f"{subject} is off by {(got - want).abs().max():.1g}, which is too much for doubles. "
            "Does a number pass through a float, or have a small constant added?"
        )


def draws(module, points, weights, radius):
    image = module.forward(points, weights, radius, HEIGHT, WIDTH)
    same_doubles(image, cones(points, weights, radius), "The image")


def differentiates(module, grad, points, weights, radius):
    leaf = points.detach().requires_grad_()
    (wanted,) = torch.autograd.grad(cones(leaf, weights, radius), leaf, grad)
    same_doubles(module.backward(grad, points, weights, radius), wanted, "The gradient")


def views():
    table = doubles([[2.25, 2.5, 1.5], [4.5, 3.25, -0.5], [3.75, 2.4, 2.1]])
    yield table[:1, :2].clone(), table[:1, 2].clone(), 1.5
    yield table[:, :2], table[:, 2].clone(), 1.5
    yield table[:, :2].clone(), table[:, 2], 1.9  # a float can hold neither 2.1 nor 1.9
    yield table[:, :2].t().contiguous().t()[1:], table[0, 2].expand(2), 1.5


def edges():
    for point in ([7.25, 2.5], [0.25, 2.5], [3.5, 5.25], [3.5, 0.25], [-0.5, -0.25], [40.5, 9.5]):
        yield doubles([point]), doubles([2.0]), 1.5
    yield doubles([[3.5, 2.25], [1.5, 0.75]]), doubles([1.0, 0.5]), 9.0


def no_weights():
    yield doubles([[2.25, 2.5], [4.5, 3.25]]), doubles([]), 1.5
    yield doubles([[2.25, 2.5]]), doubles([0.0]), 1.5
    yield doubles([[2.25, 2.5]])[:0], doubles([]), 1.5


def draws_and_still_checks(module, points, weights, radius):
    draws(module, points, weights, radius)
    too_many, problem = doubles([1.0] * 5), "there are more weights than points"
    refuses(lambda: module.forward(points, too_many, radius, HEIGHT, WIDTH), problem, cpp=True)
    refuses(lambda: module.backward(some_gradient(), points, too_many, radius), problem, cpp=True)


def some_gradient():
    """It has rows on both sides of it in its storage, so a read outside it changes the result."""
    return torch.randn(HEIGHT + 20, WIDTH, dtype=torch.float64)[10:-10]


def gradients():
    for scene in [*views(), *edges(), *no_weights()]:
        yield some_gradient(), *scene


def strided_gradients():
    scene = doubles([[0.25, 2.5], [4.5, 3.25]]), doubles([1.5, -0.5]), 1.5
    yield some_gradient()[0, 0].expand(HEIGHT, WIDTH), *scene
    yield some_gradient().view(WIDTH, HEIGHT).t(), *scene


def on_a_pixel():
    yield some_gradient(), doubles([[3.0, 2.0]]), doubles([1.5]), 1.5
    yield some_gradient(), doubles([[0.0, 0.0], [4.0, 2.5], [5.000001, 3.0]]), doubles([]), 2.25


def plot_image_and_gradient(module):
    from matplotlib import pyplot

    points = doubles([[8.0, 9.0], [20.5, 14.25], [37.5, 4.5], [29.25, 22.5]])
    weights = doubles([1.0, 0.6, 0.8, 0.9])
    image = module.forward(points, weights, 7.0, 24, 40)
    rows, columns = torch.meshgrid(torch.arange(24), torch.arange(40), indexing="ij")
    nearness = 30 - torch.hypot(columns - 20.0, rows - 6.0).double()
    gradient = module.backward(nearness, points, weights, 7.0)
    _, axes = pyplot.subplots(figsize=(5, 3.2), layout="constrained")
    axes.imshow(image, cmap="Blues")
    axes.plot(20, 6, "k+")
    axes.quiver(*points.t(), *gradient.t(), angles="xy", color="darkorange")
    axes.set(title="Your image, and the gradient of its nearness to +", xlabel="x", ylabel="y")
    return "Four points, drawn as cones. An arrow at each shows the gradient from your backward."


EXERCISES = [
    Exercise(
        name="smooth",
        cpp=True,
        bug_hunt=True,
        cases=signals,
        reference=smooth,
    ),
    Exercise(
        name="find_sample",
        cases=lambda: [(7,), (1,), (2024,)],
        use=meter.finds_the_sample,
    ),
    Exercise(
        name="histogram",
        cpp=True,
        bug_hunt=True,
        cases=measurements,
        reference=histogram,
    ),
    Exercise(
        name="length_backward",
        cpp=True,
        bug_hunt=True,
        cases=gradients_and_points,
        reference=length_backward,
    ),
    Exercise(
        name="rasteriser",
        cpp=True,
        bug_hunt=True,
        takes=("module",),
        stages=[
            Stage("views", views, use=draws),
            Stage("edges", edges, use=draws),
            Stage("no weights", no_weights, use=draws_and_still_checks),
            Stage("the gradient", gradients, use=differentiates),
            Stage("the gradient of a sum", strided_gradients, use=differentiates),
            Stage("a point on a pixel", on_a_pixel, use=differentiates),
        ],
        picture=plot_image_and_gradient,
    ),
]
