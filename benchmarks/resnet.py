"""ResNet-50 in float32 on the CPU: lesson 12's rungs in Python and C++, beside ONNX Runtime."""

import argparse
import copy
import functools
import math
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torchvision
from safetensors.torch import load_file

from tensortrail import device, restore_torchscript, weights_file
from tensortrail.cpp import build

Timer = Callable[[int], float]  # from a number of calls to the median seconds of one

# Idle OpenMP and ONNX Runtime threads spin for a while, and would steal the next case's cores.
COOL_OFF = 0.25
LEAST_SPEED_UP, MOST_SIM_SLOW_DOWN = 1.4, 3


def python_rungs(model: Any, x: Any, folder: Path) -> dict[str, Callable[[], Any]]:
    """Also saves what resnet.cpp loads."""
    last = copy.deepcopy(model).to(memory_format=torch.channels_last)
    x_last = x.contiguous(memory_format=torch.channels_last)
    restore_torchscript()
    traced, traced_last = torch.jit.trace(model, x), torch.jit.trace(last, x_last)
    traced.save(folder / "traced.pt")
    traced_last.save(folder / "last.pt")
    holder = torch.nn.Module()
    holder.register_buffer("x", x)
    torch.jit.script(holder).save(folder / "input.pt")
    with torch.no_grad():
        package = torch._inductor.aoti_compile_and_package(
            torch.export.export(last, (x_last,)),
            package_path=str(folder / "compiled.pt2"),
            inductor_configs={"freezing": True},
        )
    return {
        "eager": lambda: model(x),
        "inference mode": inference(model, x),
        "channels last": inference(last, x_last),
        "frozen": inference(torch.jit.freeze(traced_last), x_last),
        "frozen and optimised": inference(torch.jit.optimize_for_inference(traced), x),
        "compiled": inference(torch._inductor.aoti_load_package(package), x_last),
    }


def inference(model: Any, x: Any) -> Callable[[], Any]:
    def run() -> Any:
        with torch.inference_mode():
            return model(x)

    return run


def onnx_runtime(model: Any, x: Any, folder: Path) -> Callable[[], Any]:
    # After torch: its wheel would load the system's libstdc++, which is too old for conda's torch.
    import onnxruntime

    torch.onnx.export(model, (x,), folder / "model.onnx", input_names=["x"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    feed = {"x": x.numpy()}
    return lambda: torch.from_numpy(session.run(None, feed)[0])


def time_python(run: Callable[[], Any], calls: int) -> float:
    seconds = []
    for _ in range(calls):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def time_cpp(program: "subprocess.Popen[str]", rung: int, checksum: float, calls: int) -> float:
    assert program.stdin and program.stdout
    print(rung, calls, file=program.stdin, flush=True)
    seconds, total = map(float, program.stdout.readline().split())
    assert math.isclose(total, checksum, rel_tol=1e-5), f"C++ rung {rung} gives other scores"
    return seconds


def interleave(timers: dict[str, Timer], rounds: int, calls: int) -> dict[str, list[float]]:
    for timer in timers.values():
        timer(2)
    samples: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name, timer in timers.items():
            time.sleep(COOL_OFF)
            samples[name].append(timer(calls))
    return samples


def measure(model: Any, size: int, folder: Path) -> dict[str, list[float]]:
    x = torch.randn(size, 3, 224, 224)
    rungs = python_rungs(model, x, folder)
    others = {"ONNX Runtime": onnx_runtime(model, x, folder)}
    expected = rungs["inference mode"]()
    for run in [*rungs.values(), *others.values()]:
        torch.testing.assert_close(run().detach(), expected, rtol=0, atol=1e-3)
    text = Path(__file__).with_suffix(".cpp").read_text()
    command = [build.program(text, "", ["-O2"]).path, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as cpp:
        timers: dict[str, Timer] = {}
        for number, (name, run) in enumerate(rungs.items()):
            timers[name] = functools.partial(time_python, run)
            timers[f"C++ {name}"] = functools.partial(time_cpp, cpp, number, expected.sum().item())
        timers |= {name: functools.partial(time_python, run) for name, run in others.items()}
        return interleave(timers, *((15, 3) if size == 1 else (3, 1)))


def report(size: int, samples: dict[str, list[float]]) -> float:
    """Print a table, and return the best of torch's speed-ups over eager."""
    median = {name: statistics.median(times) for name, times in samples.items()}

    def cell(name: str) -> str:
        if name not in median:
            return ""
        spread = (max(samples[name]) - min(samples[name])) / 2 * 1000
        return f"{median[name] * 1000:.0f} ± {spread:.0f} ms, {median['eager'] / median[name]:.2f}×"

    print(f"\n| Batch {size} | Python | C++ |\n| --- | --- | --- |")
    for name in median:
        if not name.startswith("C++"):
            print(f"| {name} | {cell(name)} | {cell(f'C++ {name}')} |", flush=True)
    return median["eager"] / min(time for name, time in median.items() if "ONNX" not in name)


def sim_slow_down(model: Any) -> float:
    x, sim = torch.randn(1, 3, 224, 224), device("sim")
    runs = {"cpu": inference(model, x), "sim": inference(copy.deepcopy(model).to(sim), x.to(sim))}
    samples = interleave({n: functools.partial(time_python, run) for n, run in runs.items()}, 7, 3)
    return statistics.median(samples["sim"]) / statistics.median(samples["cpu"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[1, 16], metavar="BATCH")
    sizes = parser.parse_args().sizes
    warnings.simplefilter("ignore")  # TorchScript's and the exporter's deprecations
    model = torchvision.models.resnet50().eval()
    model.load_state_dict(load_file(weights_file()))
    best = {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            best[size] = report(size, measure(model, size, Path(folder)))
    slow_down = sim_slow_down(model)  # last, since registering sim changes the process
    print(f"\nsim takes {slow_down:.2f} times the CPU's time, at batch 1")
    return 0 if best.get(1, math.inf) >= LEAST_SPEED_UP and slow_down <= MOST_SIM_SLOW_DOWN else 1


if __name__ == "__main__":
    sys.exit(main())
