import copy
import re
import tempfile
from pathlib import Path

import torch
from PIL import Image
from torch import nn

from tensortrail import open_photo, run
from tensortrail.exercises import Exercise, Mistake, same

from ..kit import devices, files, programs, reports
from . import classifier
from .photos import DEVIATION, MEAN, NAMES, PACKAGE, PHOTO, agree, known_photos, some_frames

ON_SIM = Path(__file__).with_suffix("") / "on_sim.cpp"
ONE_COLOUR, COLOUR = "of one colour, on sim:1, with a stand-in for the package", (250, 90, 30)


def models_and_batches():
    yield nn.Sequential(nn.BatchNorm1d(2)), torch.tensor([[1.0, 2.0], [3.0, 5.0]])
    yield nn.Sequential(nn.Linear(3, 4), nn.Dropout(0.5)), torch.randn(2, 3)
    yield nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2)).double(), torch.randn(1, 3).double()
    yield nn.Sequential(nn.LayerNorm(3), nn.Linear(3, 2)).to("meta"), torch.randn(2, 3)


def watch_the_device(predict, model, batch):
    def insist(_, inputs):
        where = next(model.parameters()).device
        if inputs[0].device != where:
            raise Mistake(f"The model is on {where}, but its input is on {inputs[0].device}.")
        if torch.is_grad_enabled():
            raise Mistake("Autograd is on while the model runs, so it records a graph.")

    model.register_forward_pre_hook(insist)
    return predict(model, batch)


@torch.no_grad()
def predict(model, batch):
    return model.eval()(batch.to(next(model.parameters()).device))


def frames():
    for height, width in [(1, 2), (2, 2), (3, 3), (4, 5)]:
        frame = torch.randint(0, 256, (height, width, 3), dtype=torch.uint8)
        yield frame, torch.tensor([0.5, 0.25, 0.0]), torch.tensor([0.5, 0.25, 1.0])
    for frame in (some_frames(1, 1, 3), some_frames(3, 2, 4).permute(1, 2, 0)):
        yield frame, MEAN.clone(), DEVIATION.clone()


def to_batch(frame, mean, deviation):
    planes = [(frame[..., c] / 255 - mean[c]) / deviation[c] for c in range(3)]
    return torch.stack(planes)[None]


def identified(program, file):
    files.require(PHOTO, NAMES, PACKAGE)
    ran = run(program, devices.of_packages(), file, timeout=120, check=False)
    if "not attempted" in ran.fault + ran.err:
        raise NotImplementedError("not attempted")
    if ran.fault:
        raise Mistake(ran.fault)
    if not (said := re.fullmatch(r"([^\n]+?) +(-?[\d.]+(?:e[+-]\d+)?)\s*", ran.out)):
        raise Mistake(
            f"It printed {ran.out[:200]!r}. It should print one line: a name, a space and a number."
        )
    return said[1], float(said[2])


def identifies(program, photograph):
    if photograph == ONE_COLOUR:
        return feeds_the_package(program)
    photo, wanted = known_photos()[photograph]
    with tempfile.TemporaryDirectory() as folder:
        photo.save(file := Path(folder, "photo.ppm"))
        agree(photograph, *identified(program, file), wanted)


def feeds_the_package(program):
    """On a CPU, the real package cannot show a wrong device, and may forgive a wrong order."""
    text = f"{programs.text_of(ON_SIM)}#line 1\n{program.program.cell}"
    on_sim = programs.compiled(text, programs.flags_for(ON_SIM))
    with tempfile.TemporaryDirectory() as folder:
        Image.new("RGB", (224, 224), COLOUR).save(file := Path(folder, "photo.ppm"))
        ran = run(on_sim, "sim:1", file, env=devices.variables("sim"), timeout=120, check=False)
    said = reports.read(ran.out)
    if "wrong" in said or ran.fault or "pixel" not in said:
        raise Mistake(said.get("wrong") or ran.fault or "It did not run the package.")
    pixel = torch.tensor([*map(float, said["pixel"].split())])
    wanted = (torch.tensor(COLOUR) / 255 - MEAN) / DEVIATION
    same(pixel, wanted, f"For the colour {COLOUR}, a pixel of the package's input", 1e-4)


def draw_the_label(program):
    from matplotlib import pyplot

    name, _ = identified(program, PHOTO)
    pyplot.figure(figsize=(2.6, 2.6))
    pyplot.imshow(open_photo(PHOTO))
    pyplot.title(name)
    pyplot.axis("off")
    return f"The photograph, under the class that your program printed: {name}."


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


EXERCISES = [
    Exercise(
        name="predict",
        bug_hunt=True,
        cases=models_and_batches,
        use=watch_the_device,
        reference=predict,
        tolerance=1e-5,
    ),
    Exercise(
        name="to_batch",
        cpp=True,
        cases=frames,
        reference=to_batch,
        tolerance=1e-5,
    ),
    Exercise(
        name="identify",
        cpp=True,
        takes=["program"],
        cases=lambda: [("the portrait",), ("the portrait's lower part",), (ONE_COLOUR,)],
        use=identifies,
        picture=draw_the_label,
        reminder="The package needs normalised float32, of sizes 1 × 3 × 224 × 224.",
    ),
    Exercise(
        name="fold",
        cases=layers,
        use=watch_the_norm,
        reference=fold,
        tolerance=1e-5,
    ),
    Exercise(
        name="classifier",
        cpp=True,
        takes=["file"],
        stages=classifier.STAGES,
        picture=classifier.draw_the_classes,
    ),
]
