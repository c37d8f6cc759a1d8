import copy
import functools
import os
import re
import sys
import tempfile
from pathlib import Path

import torch
from PIL import Image
from safetensors.torch import load_file
from torch import nn

from tensortrail import CPU_TORCH, CompileError, device, open_photo, project, run, weights_file
from tensortrail.devices import practice
from tensortrail.exercises import Exercise, Mistake, Stage, executable, same

PACKAGE, NAMES, PHOTO = Path("out/resnet50.pt2"), Path("out/names.txt"), Path("out/photo.ppm")
BUILD = Path("out/classifier-build")
LOWER_MIDDLE, CORNER = (0.293, 0.55, 0.742, 1), (0, 0, 0.332, 0.55)
ONE_COLOUR, COLOUR = "of one colour, on sim:1, with a stand-in for the package", (250, 90, 30)
MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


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


def normalised(frames):
    return ((frames / 255 - MEAN) / DEVIATION).permute(0, 3, 1, 2)


def target():
    """The device that the lesson's package is compiled for."""
    return device() if device().type in ("xpu", "cuda") else torch.device("cpu")


def need_the_lessons_files():
    for file in (PHOTO, NAMES, PACKAGE):
        if not file.exists():
            raise Mistake(f"There is no {file} yet. Run the cells of the core, down to this one.")


def cut(photo):
    from torchvision.transforms.v2 import functional

    resized = functional.resize(photo, 235, functional.InterpolationMode.BICUBIC)
    return functional.center_crop(resized, 224)


def part(photo, *fractions):
    """A crop, from its left, top, right and bottom as fractions of the photograph's size."""
    return photo.crop([round(x * size) for x, size in zip(fractions, photo.size * 2, strict=True)])


@functools.cache
def known_photos():
    """For each one's name, the photograph and Python's probabilities for it."""
    import torchvision

    portrait = open_photo()
    photos = {
        "the portrait": portrait,
        "the portrait's lower part": part(portrait, *LOWER_MIDDLE),
        "the portrait's corner": part(portrait, *CORNER),
    }
    with torch.device("meta"):
        model = torchvision.models.resnet50().eval()
    model.load_state_dict(load_file(weights_file()), assign=True)
    pixels = [cut(x) for x in photos.values()]
    frames = torch.stack([*map(torchvision.transforms.functional.pil_to_tensor, pixels)])
    with torch.inference_mode():
        rows = model(normalised(frames.permute(0, 2, 3, 1))).softmax(1)
    return {what: (photos[what], row) for what, row in zip(photos, rows, strict=True)}


def agree(what, name, probability, wanted, rank=0):
    """Allow for a GPU's rounding, and for C++ resizing a little differently from Pillow."""
    names, slack = NAMES.read_text().splitlines(), 0.01 if target().type == "cpu" else 0.04
    best = wanted.topk(rank + 1)
    value, index = best.values[rank].item(), best.indices[rank]
    close = [names[i] for i in ((wanted - value).abs() <= slack).nonzero()[:, 0]]
    if name not in close:
        raise Mistake(f"For {what}, it says '{name}'. Python says '{names[index]}'.")
    if abs(probability - value) > slack:
        raise Mistake(
            f"For {what}, '{name}' is right, but its probability is {value:.2f}, "
            f"not {probability:.2f}."
        )


def identified(program, file):
    need_the_lessons_files()
    ran = run(program, target(), file, timeout=120, check=False)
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
    on_sim = executable(f"{LOADER}{ON_SIM}#line 1\n{program.program.cell}", ["-ldl"])
    with tempfile.TemporaryDirectory() as folder:
        Image.new("RGB", (224, 224), COLOUR).save(file := Path(folder, "photo.ppm"))
        settings = {"TENSORTRAIL_SIM_DEVICES": 2, "BACKEND": practice.library()}
        ran = run(on_sim, "sim:1", file, env=settings, timeout=120, check=False)
    said = dict(re.findall(r"^@(\w+) (.*)", ran.out, re.MULTILINE))
    if "misused" in said or ran.fault or "pixel" not in said:
        raise Mistake(said.get("misused") or ran.fault or "It did not run the package.")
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


# The learner's header is compiled against a loader that runs a small model on any device, and
# that reports each input which a real package may misread.
LOADER = r"""
#include <torch/torch.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#include <dlfcn.h>
#include <filesystem>
#include <fstream>

namespace watched {
struct Misuse { std::string words; };
inline std::string package = "the.pt2";
inline torch::Tensor weights;
inline bool shows_a_pixel = false;
inline torch::Device device("cpu");
inline int64_t batch_size = 1, loads = 0, runs = 0;

template <class... Words>
void insist(bool right, const Words&... words) {
  if (right) return;
  std::cout << "\n@misused " << c10::str(words...) << std::endl;
  throw Misuse{c10::str(words...)};
}
}  // namespace watched

namespace torch::inductor {
struct WatchedLoader {
  WatchedLoader(const std::string& path, const std::string& name = "model", bool = false,
                size_t = 1, c10::DeviceIndex index = -1) {
    watched::insist(std::filesystem::weakly_canonical(std::filesystem::absolute(path)) ==
                        std::filesystem::absolute(watched::package),
                    "It loads '", path, "', not the package that it was given.");
    watched::insist(name == "model", "The model in the package is called 'model'.");
    watched::insist(index == watched::device.index() || watched::device.is_cpu(),
                    "The loader was not given the index of ", watched::device, ".");
    ++watched::loads;
  }
  WatchedLoader(const WatchedLoader&) = delete;

  std::unordered_map<std::string, std::string> get_metadata() {
    return {{"batch_size", std::to_string(watched::batch_size)}};
  }

  std::vector<at::Tensor> run(const std::vector<at::Tensor>& inputs, void* = nullptr) {
    using watched::insist;
    insist(inputs.size() == 1, "The package takes one tensor, not ", inputs.size(), ".");
    const auto& x = inputs[0];
    insist(x.device() == watched::device, "The package is on ", watched::device,
           ", but its input is on ", x.device(), ".");
    insist(x.scalar_type() == at::kFloat, "The package takes float32, not ", x.dtype(), ".");
    insist(x.sizes().equals({watched::batch_size, 3, 224, 224}), "The package takes [",
           watched::batch_size, ", 3, 224, 224], but was given ", x.sizes(), ".");
    insist(x.is_contiguous(at::MemoryFormat::ChannelsLast),
           "The package's input is not in the channels-last order.");
    ++watched::runs;
    if (watched::shows_a_pixel) {
      const auto pixel = x.cpu()[0].select(1, 100).select(1, 100);
      std::cout << "\n@pixel";
      for (int i = 0; i < 3; ++i) std::cout << " " << std::to_string(pixel[i].item<float>());
      std::cout << std::endl;
    }
    auto samples = x.slice(2, 0, 224, 16).slice(3, 0, 224, 14).flatten(1);
    return {samples.matmul(watched::weights.to(x.device()))};
  }
  std::vector<at::Tensor> boxed_run(std::vector<at::Tensor>&& inputs, void* = nullptr) {
    return run(inputs);
  }
};
}  // namespace torch::inductor
#define AOTIModelPackageLoader WatchedLoader
"""

# Runs before the learner's own main.
ON_SIM = r"""
namespace watched {
const bool is_ready = [] {
  TORCH_CHECK(dlopen(std::getenv("BACKEND"), RTLD_NOW | RTLD_GLOBAL), dlerror());
  package = "out/resnet50.pt2";
  watched::device = torch::Device("sim:1");
  weights = torch::zeros({3 * 14 * 16, 1000});
  return shows_a_pixel = true;
}();
}  // namespace watched
"""

# Makes a Classifier for each call in a folder, uses it twice, and leaves a file for each outcome.
CALLER = r"""
int main(int argc, char** argv) {
  std::string folder = argv[1];
  TORCH_CHECK(argc < 4 || dlopen(argv[3], RTLD_NOW | RTLD_GLOBAL), dlerror());
  watched::device = torch::Device(argv[2]);
  std::ifstream file(folder + "/inputs", std::ios::binary);
  std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
  auto calls = torch::pickle_load(bytes).toTuple()->elements().vec();
  watched::weights = calls.back().toTensor();

  for (size_t i = 0; i + 1 < calls.size(); ++i) {
    auto call = calls[i].toTuple()->elements().vec();
    auto name = folder + "/" + std::to_string(i);
    try {
      watched::batch_size = call[1].toInt();
      watched::loads = 0;
      Classifier classifier(std::string("the.pt2"), watched::device);
      classifier.top(torch::zeros_like(call[0].toTensor()), call[2].toInt());
      watched::runs = 0;
      std::tuple<torch::Tensor, torch::Tensor> best =
          classifier.top(call[0].toTensor(), call[2].toInt());
      auto [probabilities, classes] = best;
      watched::insist(torch::GradMode::is_enabled(), "It left gradients off. Use a guard.");
      watched::insist(probabilities.is_cpu() && classes.is_cpu(),
                      "Both results should be on the CPU.");
      auto saved = torch::pickle_save(c10::ivalue::Tuple::create(std::vector<c10::IValue>{
          probabilities, classes, watched::loads, watched::runs}));
      std::ofstream(name + ".returned", std::ios::binary).write(saved.data(), saved.size());
    } catch (const watched::Misuse& misuse) {
      std::ofstream(name + ".misused") << misuse.words;
    } catch (const c10::ValueError& error) {
      std::ofstream(name + ".refused") << error.what_without_backtrace();
    } catch (const std::exception& error) {
      std::ofstream(name + ".threw") << error.what();
    }
  }
}
"""


def outcomes(header, calls, weights, where="cpu"):
    """For each call, "returned" with what it gave, or another word with a message."""
    try:
        caller = executable(f'{LOADER}#include "{os.path.relpath(header)}"{CALLER}', ["-ldl"])
    except CompileError as error:
        reason = "The checker's own program, which calls your class, does not compile."
        raise Mistake(f"{reason}\n{error.brief}") from None
    backend = [] if where == "cpu" else [practice.library()]
    with tempfile.TemporaryDirectory() as name:
        torch.save((*calls, weights), Path(name, "inputs"))
        settings = {"TENSORTRAIL_SIM_DEVICES": 2}
        ran = run(caller, name, where, *backend, env=settings, timeout=60, check=False)
        found = []
        for number in range(len(calls)):
            if not (file := next(Path(name).glob(f"{number}.*"), None)):
                found.append(("crashed", ran.fault))
            elif file.suffix == ".returned":
                found.append(("returned", torch.load(file)))
            else:
                found.append((file.suffix[1:], file.read_text().partition("\n")[0]))
        return found


def some_frames(*sizes):
    return torch.randint(0, 256, sizes if len(sizes) > 1 else (*sizes, 224, 224, 3)).byte()


def classifies(make_calls, where="cpu", once=False):
    """`make_calls` gives frames, the batch size and k, under words that describe them."""

    def use(header):
        calls, weights = make_calls(), torch.randn(3 * 14 * 16, 1000) / 20
        results = outcomes(header, [*calls.values()], weights, where)
        for (what, (frames, size, k)), (kind, got) in zip(calls.items(), results, strict=True):
            if kind != "returned":
                raise Mistake(f"For {what}: " + ("" if kind == "misused" else f"it {kind}. ") + got)
            probabilities, classes, loads, runs = got
            if once and loads != 1:
                raise Mistake(
                    f"One Classifier, used twice, loaded the package {loads} times. "
                    "Each object should load it once, in its constructor."
                )
            if runs > (fewest := -(-len(frames) // size)):
                raise Mistake(f"For {what}, the package ran {runs} times. It needs only {fewest}.")
            best = (normalised(frames)[:, :, ::16, ::14].flatten(1) @ weights).softmax(1).topk(k)
            same(probabilities, best.values, f"For {what}, the tensor of probabilities", 1e-4)
            same(classes, best.indices, f"For {what}, the tensor of classes")

    return use


def of_sizes(*triples):
    return lambda: {
        f"n = {n} and a batch size of {size}": (some_frames(n), size, k) for n, size, k in triples
    }


def with_other_strides():
    return {
        "frames stored as colour planes": (some_frames(4, 3, 224, 224).permute(0, 2, 3, 1), 2, 3),
        "frames cut from larger ones": (some_frames(2, 230, 240, 3)[:, 3:227, 8:232], 2, 1),
        "transposed frames": (some_frames(2).transpose(1, 2), 2, 2),
    }


def refuses(header):
    frames = some_frames(2)
    calls = {"float32 frames": (frames / 255, 2, 1)}
    calls |= {f"{x} frames": (frames.to(getattr(torch, x)), 2, 1) for x in ("int8", "int64")}
    wrong_sizes = [(2, 3, 224, 224), (224, 224, 3), (2, 224, 200, 3), (2, 200, 224, 3)]
    wrong_sizes += [(1, 225, 224, 3), (1, 224, 225, 3), (1, 224, 224, 1), (1, 224, 224, 3, 1)]
    for sizes in wrong_sizes:
        calls[f"frames of sizes {list(sizes)}"] = (some_frames(*sizes), 2, 1)
    calls["frames with four colours"] = (some_frames(1, 224, 224, 4), 2, 1)
    calls["no frames"] = (frames[:0], 2, 1)
    calls |= {f"k = {k}": (frames, 2, k) for k in (0, -1, 1001)}
    weights = torch.zeros(3 * 14 * 16, 1000)
    *results, last = outcomes(header, [*calls.values(), (frames, 2, 1000)], weights)
    for what, (kind, got) in zip(calls, results, strict=True):
        if kind != "refused":
            instead = {"returned": "It returned a result.", "misused": got}.get(kind)
            raise Mistake(
                f"It did not refuse {what} with TORCH_CHECK_VALUE. {instead or f'It {kind}: {got}'}"
            )
    if last[0] != "returned":
        raise Mistake(f"It should accept k = 1000, but it {last[0]}: {last[1]}")


def classified_by_the_project(photos):
    """What the built program prints: for each photograph, three names with their probabilities."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.ppm") for number in range(len(photos))]
        for file, photo in zip(files, photos, strict=True):
            photo.save(file)
        printed = run(BUILD / "classify", target(), PACKAGE, NAMES, *files, timeout=120).out
    pairs = [(name, float(p)) for p, name in re.findall(r"^  ([\d.]+)  (.*)", printed, re.M)]
    if len(pairs) != 3 * len(files):
        raise Mistake(f"The program should list three classes for each file. It said:\n{printed}")
    return [pairs[start : start + 3] for start in range(0, len(pairs), 3)]


_working = set()  # the text of the header that the built program came from


def runs_as_a_project(header):
    need_the_lessons_files()
    _working.clear()
    settings = [f"-DCMAKE_PREFIX_PATH={torch.utils.cmake_prefix_path};{sys.prefix}"]
    if torch.version.cuda or torch.version.xpu:
        settings += [f"-DTorch_DIR={CPU_TORCH}", "-DWITH_GPU=ON"]
    settings.append(f"-DCLASSIFIER_DIR={header.parent}")
    run("cmake", "-S", project("classifier"), "-B", BUILD, "-G", "Ninja", *settings)
    run("cmake", "--build", BUILD)
    known = known_photos()
    results = classified_by_the_project([photo for photo, _ in known.values()])
    for what, three in zip(known, results, strict=True):
        for rank, (name, probability) in enumerate(three):
            agree(what, name, probability, known[what][1], rank)
    _working.add(header.read_text())


def draw_the_classes(header):
    from matplotlib import pyplot

    if header.read_text() not in _working:
        raise Mistake("The program is not built from this header.")
    photo = open_photo(PHOTO)
    photos = [photo, part(photo, *LOWER_MIDDLE), part(photo, *CORNER)]
    results = classified_by_the_project(photos)
    _, axes = pyplot.subplots(1, 3, figsize=(7.5, 3))
    for axis, each, three in zip(axes, photos, results, strict=True):
        axis.imshow(cut(each))
        axis.set(xticks=[], yticks=[], xlabel="\n".join(f"{name} {p:.0%}" for name, p in three))
    winners = ", ".join(three[0][0] for three in results)
    return f"The photograph and two parts of it, with the classes from your program: {winners}."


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
        stages=[
            Stage("one batch", use=classifies(of_sizes((1, 1, 2), (3, 3, 5)))),
            Stage("loaded once", use=classifies(of_sizes((2, 2, 1)), once=True)),
            Stage("many batches", use=classifies(of_sizes((2, 1, 3), (6, 2, 1)))),
            Stage("a short batch", use=classifies(of_sizes((5, 2, 3), (1, 4, 2), (7, 5, 1)))),
            Stage("any strides", use=classifies(with_other_strides)),
            Stage("the device", use=classifies(of_sizes((2, 2, 3), (5, 3, 2)), where="sim:1")),
            Stage("refusals", use=refuses),
            Stage("the project", use=runs_as_a_project),
        ],
        picture=draw_the_classes,
    ),
]
