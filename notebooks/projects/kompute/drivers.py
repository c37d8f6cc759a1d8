"""Choose Vulkan's drivers: a GPU's if one works, and lavapipe, which runs on the CPU."""

import functools
import json
import os
import resource
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tensortrail import SetupError

from . import guard

_OWN_CHOICE = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")
_SECONDS = 60


@dataclass(frozen=True)
class Device:
    index: int
    name: str
    kind: str
    float64: bool

    def __str__(self):
        kind = "the CPU, not a GPU" if self.kind == "CPU" else self.kind
        return f"device {self.index}: {self.name}; {kind}; {'' if self.float64 else 'no '}float64"


def start():
    """Make kp safe to use in a notebook, and list the devices. `kp.Manager()` opens the first."""
    guard.install(before_opening=_devices)
    return _devices()


def with_float64():
    """The first device that can compute in float64."""
    for device in _devices():
        if device.float64:
            return device
    raise SetupError("No Vulkan device here has float64. Add lavapipe, or skip these cells.")


def run_apart(code):
    """Run Python in a process of its own, where kp has no guard, and say how it ended."""
    _devices()
    finished = _python("-c", code)
    print(finished.stdout + finished.stderr, end="")
    print(f"The process {_ending(finished.returncode)}.")


@functools.cache
def _devices():
    """The choice goes in the environment, where C++ cells and checks inherit it."""
    chosen = [name for name in _OWN_CHOICE if os.environ.get(name)]
    # The base, since under `./lab --system` this Python is a venv over the environment.
    lavapipe = sorted(Path(sys.base_prefix, "share/vulkan/icd.d").glob("lvp_icd*.json"))
    if chosen or not lavapipe:
        found, fault = _probe({})
    else:
        # The loader finds the system's drivers by itself, and sorts GPUs ahead of CPUs.
        added = filter(None, [os.environ.get("VK_ADD_DRIVER_FILES"), str(lavapipe[0])])
        settings = {"VK_ADD_DRIVER_FILES": os.pathsep.join(added)}
        found, fault = _probe(settings)
        if fault:
            print(f"A Vulkan driver failed ({fault}), so lavapipe runs alone.", file=sys.stderr)
        if fault or (found[0].kind == "CPU" and len(found) > 1):
            settings = {"VK_DRIVER_FILES": str(lavapipe[0])}
            found, fault = _probe(settings)
        if found:
            os.environ.update(settings)
    if fault:
        remedy = (
            f"Correct or unset {chosen[0]}, and restart the kernel."
            if chosen
            else "Install your GPU's driver, or run `./lab --track kompute`, which brings lavapipe."
        )
        raise SetupError(f"No Vulkan driver works here ({fault}). {remedy}")
    return found


def _probe(settings):
    """The devices, or why there are none."""
    try:
        finished = _python(str(Path(__file__).with_name("probe.py")), **settings)
    except subprocess.TimeoutExpired:
        return [], f"no answer in {_SECONDS} s"
    if finished.returncode < 0 or (finished.returncode and not finished.stderr.strip()):
        return [], f"the trial run {_ending(finished.returncode)}"
    if finished.returncode:
        return [], finished.stderr.strip().splitlines()[-1]
    return [Device(*facts) for facts in json.loads(finished.stdout.splitlines()[-1])], ""


def _python(*arguments, **settings):
    return subprocess.run(
        [sys.executable, "-u", *arguments],
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=_SECONDS,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
    )


def _ending(status):
    if status < 0:
        return f"was killed by {signal.Signals(-status).name}"
    return f"exited with status {status}"
