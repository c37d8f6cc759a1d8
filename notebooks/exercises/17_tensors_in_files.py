import tempfile
from pathlib import Path

import numpy as np
import torch

from tensortrail import device
from tensortrail.devices import practice
from tensortrail.exercises import Exercise, Mistake, Stage, same

from ..kit import calls, programs

CALLER = Path(__file__).with_suffix("") / "calls_load_state_dict.cpp"


def checkpoints():
    weights = {"a.weight": torch.randn(2, 3), "a.bias": torch.randn(2), "steps": torch.tensor(5)}
    yield weights, weights
    yield {"epoch": 7, "model": weights}, weights
    yield {"loss": 0.5, "model": weights}, weights
    named_model = {"model": torch.ones(2), "epoch": torch.zeros(1)}
    yield named_model, named_model
    yield {"model": named_model}, named_model
    average = {name: tensor * 2 for name, tensor in weights.items()}
    yield {"ema": average, "model": weights, "optimiser": {"lr": 0.1}}, weights
    yield {"model": weights, "best_loss": torch.tensor(0.5)}, weights
    dtypes = {str(x): torch.randn(2, 3).to(x).t() for x in (torch.half, torch.double, torch.bool)}
    yield dtypes, dtypes
    yield {"epoch": 0, "model": {}}, {}


def reads_it(read_weights, saved, weights):
    with tempfile.TemporaryDirectory() as folder:
        torch.save(saved, path := f"{folder}/checkpoint.pt")
        same(read_weights(path), dict(sorted(weights.items())), "The result")


def videos():
    video = torch.arange(120.0).view(10, 3, 4) / 8
    yield from [(video.clone(), "cpu", 0), (video.clone(), "cpu", 7), (video.clone(), "sim", 3)]
    yield video.byte().permute(2, 1, 0), "cpu", 1
    yield video.double()[9:, :1] / 3, "cpu", 0


def saves_one_frame(save_frame, video, where, index):
    places = []
    with tempfile.TemporaryDirectory() as folder:
        save_frame(video.to(device(where)), index, path := f"{folder}/frame.pt")
        frame = torch.load(path, map_location=lambda storage, at: places.append(at) or storage)
    if places != ["cpu"]:
        raise Mistake(f"The file says that the frame belongs on {places[0]}.")
    if (stored := frame.untyped_storage().nbytes()) != frame.nbytes:
        raise Mistake(f"The file holds {stored} bytes of numbers, for a frame of {frame.nbytes}.")
    same(frame, video[index], "The saved frame")


def arrays():
    grid = torch.arange(24.0).view(2, 3, 4) / 8
    yield from [(grid[0],), (grid[0, 0],), (grid[1, 2, 3],), (grid[1].t(),), (grid[:, :0],)]
    yield from [(grid[0, :, 1],), (grid[1, 0, :1].expand(12),), (grid[1].view(12, *[1] * 24),)]
    yield (grid.to(device("sim")).transpose(0, 2),)


def numpy_reads_it(write_npy, t):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "t.npy")).write_text("an older file " * 40)
        write_npy(t, str(path))
        raw = path.read_bytes()
        try:
            array = np.load(path)
        except Exception as error:
            raise Mistake(f"NumPy cannot read it: {error}\nIt starts {raw[:100]!r}") from None
    same(torch.from_numpy(array), t.cpu(), "What NumPy reads")
    if (start := len(raw) - t.nbytes) % 64:
        raise Mistake(f"The elements start at byte {start}, which is not a multiple of 64.")
    if raw[start - 1 : start] != b"\n":
        raise Mistake("The header should end with a newline. Some readers look for it.")


PARAMETERS = {"first.weight": [2, 3], "first.bias": [2], "last.weight": [1, 2], "last.bias": [1]}
NORM = {f"norm.{name}": [2] for name in ("weight", "bias", "running_mean", "running_var")}
NORM["norm.num_batches_tracked"] = []
MISSING_OR_EXTRA = {"norm.running_var": None, "spare.bias": [2], "last.weight": None}
WRONG_SIZES = {"first.weight": [3, 2], "first.bias": [1], "norm.running_mean": [1, 2]}


def state_with(sizes):
    return {
        name: 10 * number + torch.arange(torch.Size(each).numel()).view(each) / 2
        for number, (name, each) in enumerate(sizes.items(), 1)
    }


def after_loading(header, state, with_buffers=True):
    """What it threw, the module's tensors, and the names of those that are not the old ones."""
    where = device()
    program = programs.build(CALLER, header, practice.link_flags())
    [outcome] = calls.outcomes(program, [(state, with_buffers)], where)
    thrown, has_gradients, *seen = outcome.result("The call did not finish.")
    if not has_gradients:
        raise Mistake("It left gradients off. A NoGradGuard puts them back.")
    return thrown, {name: t for name, t, _ in seen}, [name for name, _, kept in seen if not kept]


def loads(header, with_buffers, in_place, dtype):
    state = state_with(PARAMETERS | NORM if with_buffers else PARAMETERS)
    state = {name: tensor.to(dtype) for name, tensor in state.items()}
    thrown, loaded, replaced = after_loading(header, state, with_buffers)
    if thrown:
        raise Mistake(f"These weights fit the module. {thrown}")
    if in_place and replaced:
        raise Mistake(
            f"{replaced[0]} has other memory, another dtype or another requires_grad than before. "
            "Copy the entries' values into the module's own tensors."
        )
    for name, tensor in loaded.items():
        same(tensor, state[name].to(tensor.dtype), name)


def refuses(header, changes, unchanged):
    sizes = {name: x for name, x in (PARAMETERS | NORM | changes).items() if x is not None}
    thrown, loaded, _ = after_loading(header, state_with(sizes))
    for name, given in changes.items():
        right = (PARAMETERS | NORM).get(name)
        if given is None or right is None:
            fault, words = f"{name} is {'missing' if given is None else 'extra'}", [name]
        else:
            fault, words = f"{name} is {given}, not {right}", [name, str(given), str(right)]
        if not thrown:
            raise Mistake(f"It should throw, because {fault}.")
        if absent := [word for word in words if word not in thrown]:
            raise Mistake(f"Here {fault}, but the message does not say {absent[0]}.\n{thrown}")
    for name, tensor in loaded.items():
        if unchanged and (tensor != -1).any():
            raise Mistake(f"It threw, but had already changed {name}. Check first, and copy last.")


def one_layer(header):
    state = state_with(PARAMETERS)
    loaded = after_loading(header, state, with_buffers=False)[1]
    return {"saved": state["first.weight"], "loaded": loaded["first.weight"]}


EXERCISES = [
    Exercise(
        name="read_weights",
        cpp=True,
        cases=checkpoints,
        use=reads_it,
    ),
    Exercise(
        name="save_frame",
        cpp=True,
        bug_hunt=True,
        cases=videos,
        use=saves_one_frame,
    ),
    Exercise(
        name="write_npy",
        cpp=True,
        cases=arrays,
        use=numpy_reads_it,
    ),
    Exercise(
        name="load_state_dict",
        cpp=True,
        takes=["file"],
        stages=[
            Stage("parameters", lambda: [(False, False, torch.float32)], use=loads),
            Stage("buffers", lambda: [(True, False, torch.float32)], use=loads),
            Stage(
                "in place",
                lambda: [(True, True, x) for x in (torch.double, torch.float)],
                use=loads,
            ),
            Stage(
                "missing and extra",
                lambda: [({name: sizes}, False) for name, sizes in MISSING_OR_EXTRA.items()],
                use=refuses,
            ),
            Stage(
                "sizes",
                lambda: [({name: sizes}, False) for name, sizes in WRONG_SIZES.items()],
                use=refuses,
            ),
            Stage(
                "all or nothing",
                lambda: [
                    ({"norm.weight": [5]}, True),
                    ({"zoom": [1]}, True),
                    ({"last.bias": None, "spare.bias": [2], "last.weight": [2, 2]}, True),
                    (MISSING_OR_EXTRA | WRONG_SIZES | {"zoom": [1], "norm.bias": [3]}, True),
                ],
                use=refuses,
            ),
        ],
        picture=one_layer,
    ),
]
