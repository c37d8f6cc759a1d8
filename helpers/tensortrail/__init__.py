"""Run C++, draw memory and check answers in the Tensor Trail notebooks.

Importing this package does not import torch: some tracks have none.
"""

from typing import Any

from .course.photos import open_photo
from .course.projects import excerpt, project
from .course.torchscript import restore_torchscript
from .course.tracks import require_track
from .course.weights import weights_file
from .cpp.building.toolchain import CPU_TORCH
from .cpp.commands import run
from .devices.choose import device
from .devices.timing import benchmark
from .draw.diagram import Diagram
from .draw.picture import show, show_plot
from .errors import CompileError, RunError, SetupError, TensorTrailError, UsageError
from .exercises.checking import check
from .exercises.guidance import hint, solution
from .workspace.front_page import show_progress


def load_ipython_extension(shell: Any) -> None:
    from .notebook import magics
    from .notebook.editor import requests

    magics.register(shell)
    requests.register(shell)
