import contextlib
import copy
import hashlib
import io
import os
import shutil
import tempfile
from pathlib import Path

import torch
from torch import nn

from tensortrail import CompileError, device, run
from tensortrail.exercises import Exercise, Mistake, Stage, executable, same

PACKAGE = "out/limited.pt2"
POTENTIAL = Path("out/potential.pt2")


class Pool(nn.Module):
    def forward(self, x):
        return x.mean(1)


def has_no_limit(program):
    if limits := [x.upper for x in program.range_constraints.values() if x.upper < 2**62]:
        raise Mistake(f"The program refuses a size above {min(limits)}. It should have no limit.")


def on_other_sizes(export_for_sequences, sizes):
    program = export_for_sequences(Pool(), torch.ones(4, 4, 3))
    if not isinstance(program, torch.export.ExportedProgram):
        raise Mistake("Return what `export` returns.")
    try:
        result = program.module()(torch.randn(sizes))
    except (AssertionError, RuntimeError) as error:
        raise Mistake(f"The program refuses sizes {list(sizes)}: {error}") from None
    has_no_limit(program)
    return result


def export_for_sequences(model, example):
    free = torch.export.Dim.DYNAMIC
    return torch.export.export(model, (example,), dynamic_shapes=({0: free, 1: free},))


def inputs_to_lift():
    """Each case is a few inputs that one program can take, since an export is slow."""
    rows = [[-1, 2], [3, 5], [0.75, -0.25], [0.5, 0.75], [0, 2], [-3, -1.5]]
    yield ([*torch.tensor(rows)],)
    yield ([torch.tensor([[4, 2], [-1, 7]]), torch.tensor([[4, 2], [1, 7]])],)


def through_export(model_class, inputs):
    model_class()(inputs[0].clone())  # an error in plain Python is easier to read
    with contextlib.redirect_stderr(io.StringIO()):
        exported = torch.export.export(model_class(), (torch.ones_like(inputs[0]),)).module()
    for x in inputs:
        result = exported(given := x.clone())
        same(result, x - x.min().clamp(max=0), f"For {x.tolist()}, the result")
        same(given, x, "After the call, the input")


def models_to_save():
    yield nn.Linear(3, 2).eval(), torch.randn(2, 3)
    yield nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.5)), torch.randn(4, 3)
    yield Pool(), torch.randn(1, 4, 3)
    yield nn.Sequential(nn.Embedding(9, 4)).eval().append(nn.Dropout(0.5)), torch.randint(9, (1, 3))


def save_then_load(save_program, model, example):
    with tempfile.TemporaryDirectory() as folder:
        save_program(copy.deepcopy(model), example, path := f"{folder}/program.pt2")
        if not Path(path).exists():
            raise Mistake("Nothing was saved at `path`.")
        try:
            loaded = (program := torch.export.load(path)).module()
        except Exception:
            raise Mistake("`torch.export.load` cannot read it. Use `torch.export.save`.") from None
    for size in (5, 1, 100):
        x = (9 * torch.rand(size, *example.shape[1:])).to(example.dtype)
        try:
            got = loaded(x)
        except (AssertionError, RuntimeError) as error:
            raise Mistake(f"The saved program refuses a batch of {size}: {error}") from None
        same(got.detach(), model.eval()(x).detach(), "The saved program's output", 1e-5)
    has_no_limit(program)


def inputs_for_the_package():
    where = device() if device().type != "sim" else "cpu"
    x = torch.arange(9.0, device=where).view(3, 3)
    yield from [(x,), (x.t() / 20,), (x.long()[1:],), (x.long().t(),)]
    yield from [((x / 7).half(),), ((x > 3)[::2],), (x[1:2] / 7,), (x[1].expand(2, 3),)]
    if x.is_cpu:  # a GPU may have no float64
        yield (x.double() / 7,)


def with_a_scorer(module, x):
    if not Path(PACKAGE).exists():
        raise Mistake(f"There is no {PACKAGE} yet: run the cell that compiles it.")
    if not hasattr(getattr(module, "Scorer", None), "scores"):
        raise Mistake("Python cannot see `Scorer.scores`. Show both with `py::class_` and `.def`.")
    with tempfile.TemporaryDirectory() as folder:
        scorer = module.Scorer(shutil.copy(PACKAGE, folder))
    try:
        got = scorer.scores(x)
    except RuntimeError as error:
        if not any(words in str(error) for words in ("zip", "archive", folder)):
            raise
        raise Mistake(LOAD_ONCE) from None
    x, weight = x.float(), torch.arange(12.0, device=x.device).view(3, 4) - 5
    same(got, torch.relu(4 * (x / x.norm().clamp(min=1)) @ weight), tolerance=1e-3)


LOAD_ONCE = (
    "It tried to read the package after the constructor had finished. Make the loader once, and "
    "keep it in a member."
)


class Potential(nn.Module):
    def __init__(self):
        super().__init__()
        line = torch.linspace(-1, 1, 64)
        self.register_buffer("grid", torch.stack(torch.meshgrid(line, line, indexing="xy"), dim=2))

    def forward(self, positions, charges):
        offsets = self.grid.unsqueeze(2) - positions
        distances = (offsets.square().sum(3) + 0.01).sqrt()
        return (charges / distances).sum(2)


def some_charges(n):
    return 2 * torch.rand(n, 2) - 1, torch.randn(n) / max(n, 1) ** 0.5


def program_from(export_potential):
    with contextlib.redirect_stderr(io.StringIO()):
        program = export_potential(Potential())
    if not isinstance(program, torch.export.ExportedProgram):
        raise Mistake("`export_potential` should return what `export` returns.")
    return program


def exports_the_model(export_potential, _header):
    program = program_from(export_potential)
    example, by_name = program.example_inputs
    if by_name:
        raise Mistake("Give both examples by position, in the tuple.")
    if not all(x.dtype == torch.float32 and x.is_cpu and x.is_contiguous() for x in example):
        raise Mistake("Both examples should be contiguous float32, on the CPU.")
    inputs = [torch.rand_like(x) for x in example]
    same(program.module()(*inputs), Potential()(*inputs), "The program's result", 1e-4)


def shares_a_size(export_potential, _header):
    exported = program_from(export_potential).module()
    for n in (2, 7, 1, 1000):
        inputs = some_charges(n)
        try:
            got = exported(*inputs)
        except (AssertionError, RuntimeError) as error:
            raise Mistake(f"The program refuses n = {n}: {error}") from None
        same(got, Potential()(*inputs), f"For n = {n}, the program's result", 1e-4)
    for n, m in [(1001, 1001), (3, 1)]:
        with contextlib.suppress(AssertionError, RuntimeError):
            exported(torch.rand(n, 2), torch.rand(m))
            raise Mistake(f"The program accepts {n} positions with {m} charges. It should refuse.")


def package_from(export_potential):
    """Compile the program, unless the package is still the one made from this graph here."""
    program, record = program_from(export_potential), POTENTIAL.with_suffix(".digest")
    source = f"{program.graph} {torch.__version__} {torch.backends.cpu.get_cpu_capability()}"

    def digest():
        return hashlib.sha256(source.encode() + POTENTIAL.read_bytes()).hexdigest()

    if not (POTENTIAL.exists() and record.exists() and record.read_text() == digest()):
        POTENTIAL.parent.mkdir(exist_ok=True)
        torch._inductor.aoti_compile_and_package(program, package_path=str(POTENTIAL))
        record.write_text(digest())
    return POTENTIAL


# Calls the learner's class on each pair of inputs in a folder, and leaves a file for each outcome.
CALLER = r"""
#include <filesystem>
#include <fstream>

int main(int, char** argv) {
  std::filesystem::current_path(argv[1]);
  Field field(std::string("package.pt2"));
  std::filesystem::remove("package.pt2");

  std::ifstream file("inputs", std::ios::binary);
  std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
  auto calls = torch::pickle_load(bytes).toTuple()->elements().vec();
  for (size_t i = 0; i < calls.size(); ++i) {
    auto call = calls[i].toTuple()->elements().vec();
    auto input = [&](int k) {
      return call[k + 2].toBool() ? call[k].toTensor().to(torch::kMeta) : call[k].toTensor();
    };
    auto name = std::to_string(i);
    std::ofstream(name + ".started").close();
    try {
      torch::Tensor result = field.potential(input(0), input(1));
      auto saved = torch::pickle_save(result);
      std::ofstream(name + ".returned", std::ios::binary).write(saved.data(), saved.size());
    } catch (const c10::ValueError& error) {
      std::ofstream(name + ".refused") << error.what_without_backtrace();
    } catch (const std::exception& error) {
      std::ofstream(name + ".threw") << error.what();
    }
  }
}
"""


def outcomes(export_potential, header, calls):
    """For each call, "returned" with the tensor, or "refused", "threw" or "crashed" with words."""
    if "Field" not in header.read_text():
        raise Mistake("The export is finished. Now write the class `Field`, and run its cell.")
    include = f'#include <torch/torch.h>\n#include "{os.path.relpath(header)}"'
    try:
        caller = executable(include + CALLER)
    except CompileError as error:
        reason = "The checker's own program, which calls your class, does not compile."
        raise Mistake(f"{reason}\n{error.brief}") from None
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(package_from(export_potential), folder / "package.pt2")
        rows = [
            (*(torch.ones(x.shape) if x.is_meta else x for x in call), *(x.is_meta for x in call))
            for call in calls
        ]
        torch.save(tuple(rows), folder / "inputs")
        ran = run(caller, folder, timeout=120, check=False)
        if not (folder / "0.started").exists():
            raise Mistake(f"The constructor did not finish. {ran.fault}")
        found = []
        for number in range(len(calls)):
            files = {file.suffix[1:]: file for file in folder.glob(f"{number}.*")}
            kind = next((x for x in ("returned", "refused", "threw") if x in files), "crashed")
            if kind == "returned":
                found.append((kind, torch.load(files[kind])))
            else:
                words = files[kind].read_text() if kind in files else ran.fault
                found.append((kind, words.partition("\n")[0]))
        return found


def computes(calls):
    def use(export_potential, header):
        named = calls()
        results = outcomes(export_potential, header, list(named.values()))
        for (what, inputs), (kind, got) in zip(named.items(), results, strict=True):
            if kind == "threw" and any(x in got for x in ("zip", "archive", "package.pt2")):
                raise Mistake(LOAD_ONCE)
            if kind != "returned":
                raise Mistake(f"It should accept {what}, but it {kind}: {got}")
            want = Potential()(*inputs)
            if got.shape != want.shape:
                raise Mistake(f"The result has sizes {list(got.shape)}; it should have [64, 64].")
            if got.dtype != want.dtype or not torch.allclose(got, want, rtol=1e-3, atol=1e-3):
                raise Mistake(f"For {what}, the result is not the model's.")

    return use


def refuses(calls):
    def use(export_potential, header):
        named = calls()
        results = outcomes(export_potential, header, list(named.values()))
        for what, (kind, got) in zip(named, results, strict=True):
            if kind != "refused":
                instead = "It returned a result." if kind == "returned" else f"It {kind}: {got}"
                raise Mistake(f"It did not refuse {what} with TORCH_CHECK_VALUE. {instead}")

    return use


def ordinary():
    return {f"n = {n}": some_charges(n) for n in (3, 1, 2, 1000)}


def with_other_strides():
    positions, charges = some_charges(6)
    return {
        "positions that are stored by columns": (positions.t().contiguous().t(), charges),
        "positions that are every second row of a tensor": (positions[::2], charges[:3]),
        "charges that are every second element of a tensor": (positions[:3], charges[::2]),
        "one charge, expanded with stride 0": (positions, charges[:1].expand(6)),
    }


def with_other_options():
    positions, charges = some_charges(4)
    return {
        "float64 positions": (positions.double(), charges),
        "float64 charges": (positions, charges.double()),
        "float64 for both inputs": (positions.double(), charges.double()),
        "int32 charges": (positions, charges.int()),
        "float16 positions": (positions.half(), charges),
        "positions on another device (meta)": (positions.to("meta"), charges),
        "charges on another device (meta)": (positions, charges.to("meta")),
        "both inputs on another device (meta)": (positions.to("meta"), charges.to("meta")),
    }


def with_other_sizes():
    pairs = [([4, 3], [4]), ([4, 2], [5]), ([4, 2], [3]), ([4, 2], [4, 2]), ([4, 2, 2], [4])]
    pairs += [([1001, 2], [1001]), ([0, 2], [0]), ([2], [2]), ([1, 2], []), ([4, 1], [4])]
    pairs += [([4, 2], [4, 1]), ([4, 2], [1, 4]), ([4, 2], [1]), ([], [1])]
    return {
        f"positions of sizes {a} with charges of sizes {b}": (torch.rand(a), torch.rand(b))
        for a, b in pairs
    }


def draw_the_field(export_potential, header):
    from matplotlib import pyplot

    # A wrong export must not cost a compile, or replace the package.
    exports_the_model(export_potential, header)
    shares_a_size(export_potential, header)
    angles = torch.arange(6) * torch.pi / 3
    positions = 0.6 * torch.stack([angles.cos(), angles.sin()], dim=1)
    charges = torch.tensor([1.0, -1.0]).repeat(3)
    [(_, potential)] = outcomes(export_potential, header, [(positions, charges)])
    pyplot.figure(figsize=(4.2, 3.2))
    pyplot.imshow(potential, cmap="RdBu_r", vmin=-8, vmax=8, origin="lower", extent=(-1, 1, -1, 1))
    pyplot.colorbar(label="potential, from your C++")
    for (x, y), charge in zip(positions.tolist(), charges, strict=True):
        pyplot.text(x, y, "+" if charge > 0 else "−", color="white", ha="center", va="center")
    return "The potential of six charges in a ring: red around each positive, blue each negative."


EXERCISES = [
    Exercise(
        name="export_for_sequences",
        cases=lambda: [((4, 4, 3),), ((2, 4, 3),), ((100, 90, 3),), ((1, 1, 3),)],
        use=on_other_sizes,
        reference=export_for_sequences,
    ),
    Exercise(
        name="lift",
        bug_hunt=True,
        cases=inputs_to_lift,
        use=through_export,
    ),
    Exercise(
        name="save_program",
        cases=models_to_save,
        use=save_then_load,
        reminder="The model may be in training mode, and the example may be a batch of 1.",
    ),
    Exercise(
        name="scorer",
        cpp=True,
        takes=["module"],
        seconds=60,
        cases=inputs_for_the_package,
        use=with_a_scorer,
    ),
    Exercise(
        name="field",
        cpp=True,
        takes=["function", "file"],
        stages=[
            Stage("the export", use=exports_the_model),
            Stage("a shared dynamic size", use=shares_a_size),
            Stage("loaded once", use=computes(ordinary)),
            Stage(
                "any strides",
                use=computes(with_other_strides),
                reminder="The package assumes the examples' strides, for both inputs.",
            ),
            Stage("dtype and device", use=refuses(with_other_options)),
            Stage("sizes", use=refuses(with_other_sizes)),
        ],
        picture=draw_the_field,
    ),
]
