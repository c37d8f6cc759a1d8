"""The stages of the build."""

from pathlib import Path

import torch
from torch import nn

from tensortrail import device, open_photo
from tensortrail.exercises import Mistake, Stage, same

from .watching import class_of, from_a_kept_model, keeps_the_mode, quietly, without_gradients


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
    type(model).__module__ = "models"  # the file records it, and "10_tracing" would not load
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


STAGES = [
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
]
