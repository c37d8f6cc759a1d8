"""An alarm for a noisy sensor. `python model.py FILE.pt2` compiles it for most x86-64 machines."""

import shlex
import sys
import tempfile
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn
from torch._inductor import aoti_compile_and_package, config


# A package records only an operator's name and arguments. The program gets its code from ema.cpp.
@torch.library.custom_op("sensor::ema", mutates_args=())
def ema(x: Tensor, decay: float) -> Tensor:
    level = 0.0
    return x.new_tensor([level := decay * level + (1 - decay) * each for each in x.tolist()])


@ema.register_fake
def _(x: Tensor, decay: float) -> Tensor:
    return x.new_empty(x.shape)


class Alarm(nn.Module):
    """Rises towards 1 as the average of the recent readings leaves the range from -1 to 1."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("weight", torch.tensor([[1.0, -1.0], [3.0, -3.0]]))

    def forward(self, readings: Tensor) -> Tensor:
        features = torch.stack([readings, ema(readings, 0.5)], dim=1)
        return (features @ self.weight - 4).sigmoid().sum(1)


def compile_model(path: str, options: dict[str, object]) -> None:
    warnings.filterwarnings("ignore", message=".*LeafSpec")
    sizes = ({0: torch.export.Dim("count")},)
    program = torch.export.export(Alarm().eval(), (torch.zeros(64),), dynamic_shapes=sizes)
    options = {"aot_inductor.precompile_headers": False, **options}  # they repay only many models
    with tempfile.TemporaryDirectory() as folder:
        if "cpp.march" in options and not hasattr(config.cpp, "march"):
            # An older torch always passes -march=native, and the compiler obeys the last -march.
            compiler = shlex.quote(config.cpp.cxx[-1])
            script = Path(folder, "g++")
            script.write_text(f'#!/bin/sh\nexec {compiler} "$@" -march={options.pop("cpp.march")}')
            script.chmod(0o700)
            options["cpp.cxx"] = (str(script),)
        aoti_compile_and_package(program, package_path=path, inductor_configs=options)


if __name__ == "__main__":
    if len(sys.argv) != 2 or not sys.argv[1].endswith(".pt2"):
        sys.exit("usage: python model.py FILE.pt2")
    # [portable]
    options = {"cpp.march": "x86-64-v2", "cpp.simdlen": 1}
    compile_model(sys.argv[1], options)
    # [/portable]
