import contextlib
import copy
import functools
import tempfile
import warnings
from pathlib import Path

import torch
from torch import nn

from tensortrail import device, open_photo, restore_torchscript
from tensortrail.exercises import Exercise, Mistake, Stage, same, same_settings

restore_torchscript()  # a C++ answer is checked in a process of its own


def quietly(function):
    """The verdict explains a tracer's warning better than a flood of them would."""

    @functools.wraps(function)
    def wrapped(*arguments):
        with warnings.catch_warnings(), tempfile.TemporaryDirectory() as folder:
            warnings.simplefilter("ignore")
            return function(str(Path(folder, "model.pt")), *arguments)

    return wrapped


def class_of(module, name, method):
    if not hasattr(module, name):
        raise Mistake(f'Python cannot see `{name}`. Show it with py::class_<{name}>(m, "{name}").')
    if not hasattr(getattr(module, name), method):
        raise Mistake(f'Python cannot see `{method}`. Add .def("{method}", &{name}::{method}).')
    return getattr(module, name)


@contextlib.contextmanager
def from_a_kept_model():
    """Explain the errors of a class that did not keep the model from its constructor."""
    try:
        yield
    except (RuntimeError, ValueError) as error:
        if "open file failed" in str(error) or "does not exist" in str(error):
            raise Mistake(
                "It tried to read the file after the constructor had finished. Load the model "
                "once, in the constructor, and keep it in a member."
            ) from None
        if "_ivalue" in str(error):
            raise Mistake(
                "The member holds no model. Did the constructor load it into a local variable? "
                "`auto model_ = ...` makes a new variable, which ends at the closing brace."
            ) from None
        raise


@contextlib.contextmanager
def without_gradients():
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.shape), lambda _: None):
        yield
    if saved:
        raise Mistake(
            "Autograd saved tensors for a backward pass while the model ran. Make a guard, with a "
            "name, inside the method and before `forward`."
        )


def keeps_the_mode(method, x, when):
    """Call it for its effect on grad mode alone: it may raise an error."""
    try:
        with same_settings(), contextlib.suppress(RuntimeError, ValueError):
            method(x)
    except Mistake as mistake:
        raise Mistake(f"This happens when {when}.\n{mistake}") from None


@quietly
def with_two_classifiers(path, module, x):
    models, classifiers = [nn.Linear(3, 5), nn.Linear(3, 4)], []
    for model in models:
        torch.jit.trace(model, torch.ones(1, 3)).save(path)
        classifiers.append(class_of(module, "Classifier", "best")(path))
        Path(path).unlink()
    for which, model, classifier in zip(["first", "second"], models, classifiers, strict=True):
        with from_a_kept_model(), without_gradients():
            best = classifier.best(x)
        same(best, model(x).argmax(1), f"The result of the {which} of two classifiers")
    keeps_the_mode(classifier.best, torch.ones(1, 7), "the model raises an error")
    with torch.no_grad():
        keeps_the_mode(classifier.best, x, "the caller has gradients off already")


@quietly
def through_a_trace(_, limit, example, v):
    subject = f"Traced with {example.tolist()}, the result for {v.tolist()}"
    traced = torch.jit.trace(limit, example)
    try:
        return {subject: traced(v)}
    except RuntimeError as error:  # its reason comes after a long traceback
        raise Mistake(f"{subject} is a {str(error).strip().splitlines()[-1]}") from None


def limit_cases():
    long, short = [3.0, 4.0], [0.25, 0.5]
    for example, v in [(long, [0.0, 2.0]), (long, short), (short, long), (long, [0.0, 0.0])]:
        yield torch.tensor(example), torch.tensor(v)
    for v in ([-0.75, 0.75], [0.625, 0.625], [-3.0], [1.0, -2.0, 2.0], [0.25, 0.0, 0.5, 0.25], []):
        yield torch.tensor(long), torch.tensor(v)
    yield torch.zeros(3), torch.tensor(long)
    yield torch.tensor(long).double(), torch.tensor([0.1, 1.0], dtype=torch.float64)


def models_left_in_training():
    yield nn.Sequential(nn.Linear(3, 4), nn.Dropout(0.5)), torch.randn(2, 3)
    yield nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 2)), torch.randn(4, 3)
    yield nn.Linear(3, 2).eval(), torch.randn(1, 3)
    yield nn.Sequential(nn.Linear(3, 4)).eval().append(nn.Dropout(0.5)), torch.randn(2, 3)
    yield nn.Sequential(nn.Embedding(9, 4), nn.Dropout(0.5)), torch.randint(9, (2, 3))


@quietly
def save_then_load(path, save_for_cpp, model, example):
    other = (3 * torch.randn(3, 3).abs()).clamp(max=8).to(example.dtype)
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
def trace_then_move(_, model_class, x, where):
    traced = torch.jit.trace(model_class(), torch.ones(3)).to(where)
    try:
        return traced(x.to(where))
    except RuntimeError as error:
        if "device" not in str(error):
            raise
        raise Mistake(f"When the trace moved to {where}, `shift` stayed on the CPU.") from None


class Scaled(nn.Module):
    """Accepts any dtype and number of channels, so that only the answer can refuse them."""

    def __init__(self, pack=lambda y: y):
        super().__init__()
        self.scale, self.pack = nn.Parameter(torch.rand(1) + 1), pack

    def forward(self, images):
        return self.pack((images * self.scale).sum(1))


class Summed(nn.Module):
    def forward(self, images):
        return images.sum(1)


def as_single(y):
    return (y,)


def as_pair(y):
    return y + 1, y.flatten(1)


def as_triple(y):
    return y + 1, y * 2, y.sum()


def as_dict(y):
    return {"mask": y > 1, "depth": y * 2, "total": y.sum()}


def predictor_for(module, model, path, names, channels=3, where="cpu"):
    type(model).__module__ = "models"  # the file records it, and "<run_path>" would not load
    torch.jit.trace(model, torch.ones(1, channels, 4, 4), strict=False).save(path)
    return class_of(module, "Predictor", "run")(path, channels, names, torch.device(where))


def expect(predictor, images, wanted):
    with from_a_kept_model():
        got = predictor.run(images)
    if not isinstance(got, dict):
        raise Mistake("`run` should return a std::map, which Python sees as a dict.")
    if set(got) != set(wanted):
        raise Mistake(f"The results are called {sorted(got)}; they should be {sorted(wanted)}.")
    for name, tensor in wanted.items():
        same(got[name].detach(), tensor.detach(), f"The result {name!r}", 1e-5)


@quietly
def one_tensor(path, module, name, images):
    predictor = predictor_for(module, model := Scaled(), path, [name], images.shape[1])
    expect(predictor, images, {name: model(images)})


@quietly
def loaded_once(path, module):
    models, images = [Scaled(), Scaled()], torch.rand(1, 3, 2, 2)
    predictors = [predictor_for(module, model, path, ["out"]) for model in models]
    Path(path).unlink()
    for model, predictor in 2 * list(zip(models, predictors, strict=True)):
        expect(predictor, images, {"out": model(images)})


@quietly
def no_gradients(path, module):
    predictor = predictor_for(module, Scaled(), path, ["out"])
    with without_gradients():
        predictor.run(torch.rand(1, 3, 2, 2))
    predictor = predictor_for(module, Scaled(lambda y: y.view(16)), path, ["out"])
    keeps_the_mode(predictor.run, torch.rand(1, 3, 2, 2), "the model raises an error")


def on_a_second_device(path, module, where):
    device("sim")
    with torch.sim.configure(devices=2):
        model, images = Scaled(), torch.rand(1, 3, 2, 2)
        predictor = predictor_for(module, model, path, ["out"], where=where)
        try:
            expect(predictor, images, {"out": model(images).to(where)})
        except RuntimeError as error:
            raise Mistake(f"On {where}: {str(error).strip().splitlines()[-1]}") from None


@quietly
def on_the_device(path, module, where):
    if where != "meta":
        return on_a_second_device(path, module, where)
    try:
        predictor = predictor_for(module, Scaled(), path, ["out"], where=where)
    except RuntimeError as error:
        if "set_data" not in str(error):
            raise
        # It called model.to(device), which moves weights to a GPU but not to meta. That is right,
        # so the rest is tested on a model with no weights.
        predictor = predictor_for(module, Summed(), path, ["out"], where=where)
    try:
        expect(predictor, torch.rand(1, 3, 2, 2), {"out": torch.empty(1, 2, 2, device=where)})
    except RuntimeError as error:
        if "device" in str(error):
            raise Mistake("The model and its input are on different devices. Move both.") from None
        if "copy out of meta" in str(error):
            raise Mistake("It copies a result to the CPU. Leave it on the device.") from None
        raise


@quietly
def several(path, module, returns, names):
    model, images = Scaled(returns), torch.rand(2, 3, 2, 2)
    result = model(images)
    named = result if isinstance(result, dict) else dict(zip(names, result, strict=True))
    expect(predictor_for(module, model, path, names), images, {x: named[x] for x in names})


@quietly
def refuses(path, module, fault):
    pack, names, images = FAULTS[fault]
    predictor = predictor_for(module, Scaled(pack), path, names)
    try:
        predictor.run(images)
    except ValueError:
        return
    except Exception as error:
        raise Mistake(
            f"For {fault}, it raised {type(error).__name__}. It should raise a ValueError of "
            "its own before that happens."
        ) from None
    raise Mistake(f"It accepted {fault}. It should raise a ValueError.")


GOOD = torch.ones(1, 3, 2, 2)
FAULTS = {
    "uint8 images": (torch.relu, ["out"], GOOD.byte()),
    "float64 images": (torch.relu, ["out"], GOOD.double()),
    "float16 images": (torch.relu, ["out"], GOOD.half()),
    "int32 images": (torch.relu, ["out"], GOOD.int()),
    "4 channels where 3 were declared": (torch.relu, ["out"], torch.ones(3, 4, 3, 3)),
    "1 channel where 3 were declared": (torch.relu, ["out"], torch.ones(1, 1, 2, 2)),
    "an image with no batch dimension": (torch.relu, ["out"], torch.ones(3, 3, 3)),
    "images with five dimensions": (torch.relu, ["out"], torch.ones(1, 3, 2, 2, 2)),
    "a vector": (torch.relu, ["out"], torch.ones(3)),
    "no name for one tensor": (torch.relu, [], GOOD),
    "two names for one tensor": (torch.relu, ["a", "b"], GOOD),
    "two names for a tuple of three": (as_triple, ["a", "b"], GOOD),
    "three names for a tuple of two": (as_pair, ["a", "b", "c"], GOOD),
    "a name that is not in the dict": (as_dict, ["depth", "colour"], GOOD),
}


class Edges(nn.Module):
    def __init__(self):
        super().__init__()
        sobel = torch.tensor([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]])
        self.register_buffer("filters", torch.stack([sobel, sobel.t()]).unsqueeze(1))

    def forward(self, images):
        grey = images.mean(1, keepdim=True)
        slopes = nn.functional.conv2d(grey, self.filters)
        return {"grey": grey[:, 0], "slope": slopes[:, 0], "edges": slopes.norm(dim=1)}


@quietly
def draw_edges(path, module):
    import numpy
    from matplotlib import pyplot

    photo = torch.tensor(numpy.array(open_photo().reduce(4))) / 255
    names = ["grey", "slope", "edges"]
    results = predictor_for(module, Edges(), path, names).run(photo.permute(2, 0, 1)[None])
    _, axes = pyplot.subplots(1, 4, figsize=(8, 2.6), layout="tight")
    panels = {"the input": photo} | {f'"{name}"': results[name][0].detach() for name in names}
    for axis, (title, image) in zip(axes, panels.items(), strict=True):
        axis.imshow(image, cmap="gray")
        axis.set_title(title)
        axis.axis("off")
    return "A portrait, and the three results that your class returned: grey, slope and edges."


EXERCISES = [
    Exercise(
        name="classifier",
        cpp=True,
        takes=["module"],
        seconds=60,
        cases=lambda: [
            (torch.randn(2, 3),),
            (torch.randn(1, 3),),
            (torch.randn(3, 20).t(),),
            (torch.ones(0, 3),),
        ],
        use=with_two_classifiers,
    ),
    Exercise(
        name="limit",
        bug_hunt=True,
        cases=limit_cases,
        use=through_a_trace,
        reference=lambda v: torch.where(v.norm() > 1, v / v.norm(), v),
    ),
    Exercise(
        name="save_for_cpp",
        reminder="The model may arrive in training mode.",
        cases=models_left_in_training,
        use=save_then_load,
        reference=lambda model, x, path: torch.jit.save(torch.jit.trace(model.eval(), x), path),
        tolerance=1e-5,
    ),
    Exercise(
        name="movable",
        cases=lambda: [
            (torch.tensor([5.0, 5.0, 5.0]), "cpu"),
            (torch.ones(2, 3), "meta"),
            (torch.tensor([1, 2, 3]), "cpu"),
        ],
        use=trace_then_move,
        reference=Movable,
    ),
    Exercise(
        name="predictor",
        cpp=True,
        takes=["module"],
        seconds=60,
        stages=[
            Stage(
                "one tensor",
                lambda: [
                    ("out", torch.rand(1, 3, 2, 2)),
                    ("depth", torch.rand(2, 1, 5, 3).mT),
                    ("out", torch.rand(0, 3, 1, 1)),
                ],
                use=one_tensor,
            ),
            Stage(
                "loaded once",
                use=loaded_once,
                reminder="This stage makes two objects, with two models, and deletes the file.",
            ),
            Stage("no gradients", use=no_gradients),
            Stage("the device", lambda: [("meta",), ("sim:1",)], use=on_the_device),
            Stage(
                "a tuple",
                lambda: [
                    (as_pair, ["sum", "flat"]),
                    (as_triple, ["c", "a", "b"]),
                    (as_single, ["only"]),
                ],
                use=several,
                reminder="This model returns a tuple. Its first item gets the first name.",
            ),
            Stage(
                "a dict",
                lambda: [(as_dict, ["depth", "total", "mask"]), (as_dict, ["total"])],
                use=several,
                reminder="This model returns a dict. Look up each of `names` in it.",
            ),
            Stage("refusals", lambda: [(fault,) for fault in FAULTS], use=refuses),
        ],
        picture=draw_edges,
    ),
]
