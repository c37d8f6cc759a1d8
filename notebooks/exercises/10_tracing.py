import contextlib
import copy
import functools
import tempfile
import warnings
from pathlib import Path

import torch
from torch import nn

from tensortrail import device, open_photo, restore_torchscript
from tensortrail.exercises import Exercise, Mistake, Stage, Wrong, same, same_settings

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
        hints=[
            "Start from a copy of `Total`. You need one member, of type `torch::jit::Module`.",
            "The constructor is `Classifier(std::string path) : model_(torch::jit::load(path)) {}`"
            ", and Python needs `py::init<std::string>()` to call it.",
            "In `best`, make a `torch::NoGradGuard`, call `model_.forward({x})`, and take the "
            "tensor out with `toTensor()`. The classes are along dimension 1.",
        ],
        reasoning="""
            The slow step, loading, is in the constructor, so it happens once for each object. The
            guard is in the method, so gradients are off only during a call. The scores are
            batch × classes, so `argmax(1)` gives one index for each row. Assigning in the
            constructor's body, `{ model_ = torch::jit::load(path); }`, is right too.
        """,
        wrong=[
            Wrong({"argmax(1)": "argmax()"}, "has sizes []; it should have [2]"),
            Wrong({"torch::NoGradGuard no_grad;": ""}, "Autograd saved tensors"),
            Wrong(
                {": model_(torch::jit::load(path)) {": "{ auto model_ = torch::jit::load(path);"},
                "holds no model",
            ),
            Wrong(
                {
                    "model_(torch::jit::load(path))": "path_(path)",
                    "model_.forward": "torch::jit::load(path_).forward",
                    "torch::jit::Module model_": "std::string path_",
                },
                "Load the model once",
            ),
            Wrong(
                {
                    "torch::NoGradGuard no_grad;": "torch::GradMode::set_enabled(false);",
                    "return model_": "auto best = model_",
                    "argmax(1);": "argmax(1);\ntorch::GradMode::set_enabled(true);\nreturn best;",
                },
                "when the model raises an error",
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
            "The tracer cannot follow two things here: `.item()`, and the `if`. Remove both.",
            "`torch.where(condition, a, b)` is an `if` that is a tensor operation. So is `clamp`.",
        ],
        reasoning="""
            `.item()` made the length a constant, and `if` made the choice one. Dividing by the
            length, clamped to at least 1, needs neither, and never divides by zero.
            `torch.where(length > 1, v / length, v)` works too: it computes both sides, and
            the choice is made each time that the graph runs.
        """,
        wrong=[
            Wrong(
                "length = v.norm()\nreturn v / length if length > 1 else v",
                "Traced with [3.0, 4.0], the result for [0.25, 0.5] has the value",
            ),
            Wrong("return v / max(v.norm().item(), 1)", "the value 0.4 at [1]; it should be 1"),
            Wrong("return v / (v[0] ** 2 + v[1] ** 2).sqrt().clamp(min=1)", "out of range"),
            Wrong("return v.div_(v.norm().clamp(min=1))", "After the call, the input"),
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
            Wrong(
                "torch.jit.trace(model.eval() if model.training else model, example).save(path)",
                "output has the value",
            ),
            Wrong(
                """
                torch.set_grad_enabled(False)
                torch.jit.trace(model.eval(), example).save(path)
                """,
                "grad mode is False",
            ),
        ],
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
        hints=[
            "`forward` expects `self.shift` to hold 0, 1, 2.",
            'A plain attribute is traced as a constant. Register it under the name `"shift"`.',
        ],
        reasoning="""
            A buffer is part of the module's state, so the graph looks it up on each run, and
            `.to(device)` moves it. `self.shift = torch.arange(3)` looks the same from Python,
            but the tracer copies such a tensor into the graph as a constant, and `.to()` does
            not move constants. (Giving the device to `torch.jit.load` does move such a tensor,
            but it does not change a `device="cpu"` in the graph.)
        """,
        wrong=[
            Wrong("self.shift = torch.arange(3)", "stayed on the CPU"),
            Wrong('self.register_buffer("shift", torch.ones(3))', "the value 6 at [0]"),
            Wrong('self.register_buffer("shift", torch.arange(3.0))', "has dtype torch.float32"),
        ],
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
        hints=[
            "Start from your `Classifier`. Give it four members, one for the model and one for "
            "each other argument, and list all four types in `py::init<...>`.",
            "For the first stages, `run` makes a guard, moves `images` to the device, calls "
            "`forward`, and puts the tensor in a `std::map` under `names_[0]`. "
            "`torch::jit::load(path, device)` puts the model on the device.",
            "Keep the result of `forward` as an `IValue`, and ask it `isTuple()` and "
            "`isGenericDict()`. The C++ cell in *several inputs and outputs* unpacks both.",
            "Check the input before `forward`: `scalar_type()`, then `dim()`, then `size(1)`. "
            "The names can be checked only afterwards. For a dict, loop over the names, and test "
            "`contains` before `at`. Otherwise make a vector of the items, which is just the "
            "result if it is one tensor, and compare its `size()` with that of the names.",
        ],
        reasoning="""
            The constructor does the slow work once, and `run` does the rest: check, guard, move,
            call, unpack. Each of the four members is set in the initialiser list. `device_` has to
            be, because a `torch::Device` has no default value.

            The checks matter because a trace has none of its own. Bytes from 0 to 255, or an image
            with no batch dimension, can pass through a model and give wrong numbers with no error.
            `dim()` is tested before `size(1)`, and `&&` stops at the first false test, so the
            caller gets your message and not an index error.

            One tensor is treated as a tuple of one, so a single loop and a single check serve
            both. A `struct`, a `NoGradGuard`, or a separate branch for each kind of result would
            be just as right. The guard must not be a member: it would then keep gradients off for
            as long as the object lived.
        """,
        also_right=[
            """
            using Named = std::map<std::string, torch::Tensor>;

            // Turns any of the three kinds of result into named tensors.
            Named unpack(const torch::jit::IValue& result, const std::vector<std::string>& names) {
              Named named;
              if (result.isTensor()) {
                TORCH_CHECK_VALUE(names.size() == 1, "one output needs one name");
                named[names[0]] = result.toTensor();
              } else if (result.isTuple()) {
                auto items = result.toTuple()->elements().vec();
                TORCH_CHECK_VALUE(names.size() == items.size(), "each output needs one name");
                for (size_t i = 0; i < names.size(); ++i) named[names[i]] = items[i].toTensor();
              } else {
                for (const auto& entry : result.toGenericDict()) {
                  auto key = entry.key().toStringRef();
                  if (std::count(names.begin(), names.end(), key)) {
                    named[key] = entry.value().toTensor();
                  }
                }
                TORCH_CHECK_VALUE(named.size() == names.size(), "a name is not among the outputs");
              }
              return named;
            }

            struct Predictor {
              torch::jit::Module model;
              int64_t channels;
              std::vector<std::string> names;
              torch::Device device;

              Predictor(std::string path, int64_t c, std::vector<std::string> n, torch::Device d)
                  : channels(c), names(n), device(d) {
                model = torch::jit::load(path);
                model.to(device);
              }

              Named run(torch::Tensor images) {
                TORCH_CHECK_VALUE(images.dim() == 4, "expected four dimensions");
                TORCH_CHECK_VALUE(images.size(1) == channels, "expected ", channels, " channels");
                TORCH_CHECK_VALUE(images.dtype() == torch::kFloat32, "expected float32");
                torch::NoGradGuard no_grad;
                return unpack(model.forward({images.to(device)}), names);
              }
            };

            PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
              py::class_<Predictor>(m, "Predictor")
                  .def(py::init<std::string, int64_t, std::vector<std::string>, torch::Device>())
                  .def("run", &Predictor::run);
            }
            """
        ],
        wrong=[
            Wrong(
                {
                    "model_(torch::jit::load(path, device))": "path_(path)",
                    "model_.forward": "torch::jit::load(path_, device_).forward",
                    "torch::jit::Module model_": "std::string path_",
                },
                "Load the model once",
            ),
            Wrong({"c10::InferenceMode guard;": "c10::InferenceMode{};"}, "Autograd saved tensors"),
            Wrong({"images.to(device_)": "images"}, "on different devices"),
            Wrong(
                {"if (result.isTuple()) items = result.toTuple()->elements().vec();": ""},
                "This model returns a tuple",
            ),
            Wrong({"images.dim() == 4 && ": ""}, "accepted an image with no batch dimension"),
            Wrong({"images.to(device_)": "images.to(device_.type())"}, "✗ the device"),
        ],
    ),
]
