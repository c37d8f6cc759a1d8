"""The checker's launcher: it starts ranks on this machine, and reports what each one did.

    python trial.py SCRIPT FOLDER

FOLDER/jobs.json lists the launches. Rank r of launch j works in FOLDER/j/r, as if on a node of its
own, and FOLDER/j/report.json says how the launch ended. The first that fails is the last.

Ranks get the variables that a real launcher sets, and meet on loopback. They are forked from this
process, so torch is imported only once.
"""

import contextlib
import json
import linecache
import multiprocessing
import os
import runpy
import socket
import sys
import threading
import time
import traceback
from pathlib import Path

import digits
import torch
import torch.distributed as dist

SECONDS = 60  # for a launch whose ranks are not all waiting for one another
LOOK_EVERY, LOOKS_TO_HANG = 0.1, 40

VARIABLES = {
    "torchrun": ("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"),
    "mpiexec": ("PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE", "MPI_LOCALNRANKS"),
}
FORK = multiprocessing.get_context("fork")


def note(file, facts):
    (partial := file.with_suffix(".partial")).write_text(json.dumps(facts))
    partial.replace(file)


def read(file):
    return json.loads(file.read_text()) if file.exists() else {}


def place(script, frames):
    """The script's innermost line among those frames, and the collective that it has called."""
    frames = list(frames)
    line = next((n for frame, n in reversed(frames) if frame.f_code.co_filename == script), 0)
    calls = [f.f_code.co_name for f, _ in frames if "distributed_c10d" in f.f_code.co_filename]
    text = linecache.getline(script, line).strip()
    other = "wait" if ".wait(" in text else ""
    return {"line": line, "text": text, "call": calls[0] if calls else other}


def watch(script, file):
    """Count the looks for which this rank has sat in one call. A starved rank counts slowly."""
    last, looks = None, 0
    while True:
        time.sleep(LOOK_EVERY)
        frame = sys._current_frames()[threading.main_thread().ident]
        looks = looks + 1 if (frame, frame.f_lasti) == last else 0
        last = frame, frame.f_lasti
        note(file, {**place(script, reversed(list(traceback.walk_stack(frame)))), "looks": looks})


def spy_on_digits(facts):
    load, model = digits.load, digits.model

    def noted_load(numbers):
        numbers = [int(number) for number in numbers]
        facts["loaded"] += numbers
        return load(numbers)

    def noted_model():
        facts["models"] += 1
        made = model()
        made.register_forward_hook(lambda _, x, y: facts["graphs"].append(y.requires_grad))
        return made

    digits.load, digits.model = noted_load, noted_model


def spy_on_settle(facts):
    """The script prints only the steps, so note where the number is when `settle` returns."""

    def noted(frame, event, _):
        if event == "return" and frame.f_code.co_name == "settle":
            with contextlib.suppress(KeyError, TypeError, ValueError, RuntimeError):
                facts["settled"] = float(frame.f_locals["x"])

    sys.setprofile(noted)


def be_rank(script, job, rank, folder, port):
    for name in os.environ.copy():
        if name.startswith(("SLURM_", "PALS_")) or any(name in x for x in VARIABLES.values()):
            del os.environ[name]
    values = map(str, [rank, 0, job["world"], 1])  # each is alone on its node
    os.environ.update(zip(VARIABLES[job["launcher"]], values, strict=True))
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    os.environ["TORCHELASTIC_USE_AGENT_STORE"] = "True"  # the launcher keeps the meeting place
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    os.chdir(folder / str(rank))
    sys.argv = [script, *job["arguments"]]
    sys.path.append(os.path.dirname(script))
    facts = {"loaded": [], "models": 0, "graphs": []}
    spy_on_digits(facts)
    if job["settles"]:
        spy_on_settle(facts)
    threading.Thread(target=watch, args=(script, folder / f"at{rank}"), daemon=True).start()
    with open(folder / f"out{rank}", "w", buffering=1) as sys.stdout:
        try:
            runpy.run_path(script, run_name="__main__")
        except BaseException as error:
            if not isinstance(error, SystemExit) or error.code:
                facts |= place(script, traceback.walk_tb(error.__traceback__))
                facts["error"] = f"{type(error).__name__}: {error}"
    note(folder / f"end{rank}", {**facts, "joined": dist.is_initialized(), "at": time.monotonic()})
    os._exit("error" in facts)


def keep_store(listener):
    address, port = listener.getsockname()
    options = {"is_master": True, "wait_for_workers": False, "master_listen_fd": listener.fileno()}
    _store = dist.TCPStore(address, port, **options)
    threading.Event().wait()


def seconds_queued(rank):
    """How long it has waited for a core. A busy machine must not make a launch too slow."""
    with contextlib.suppress(OSError):  # it has ended, or this is not Linux
        return int(Path(f"/proc/{rank.pid}/schedstat").read_text().split()[1]) / 1e9
    return 0


def outcome(ranks, folder):
    """Wait until every rank has finished, one has failed, or all that are left are waiting."""
    deadline, queued = time.monotonic() + SECONDS, 0
    while time.monotonic() - queued < deadline:
        queued = max(queued, *map(seconds_queued, ranks))
        codes = [rank.exitcode for rank in ranks]
        if any(codes) or None not in codes:
            return "failed" if any(codes) else "finished"
        places = [read(folder / f"at{rank}") for rank, code in enumerate(codes) if code is None]
        if all(at.get("call") and at["looks"] >= LOOKS_TO_HANG for at in places):
            return "hung"
        time.sleep(LOOK_EVERY / 4)
    return "slow"


def launch(script, job, folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        (store := FORK.Process(target=keep_store, args=(listener,))).start()
    ranks = [
        FORK.Process(target=be_rank, args=(script, job, rank, folder, port))
        for rank in range(job["world"])
    ]
    try:
        for rank in ranks:
            rank.start()
        if (ending := outcome(ranks, folder)) == "failed":
            for rank in ranks:  # the rank that failed first may not be the first to exit
                rank.join(1)
        codes = [rank.exitcode for rank in ranks]
        facts = [read(folder / f"end{r}") or read(folder / f"at{r}") for r in range(len(ranks))]
    finally:
        for process in [*ranks, store]:
            if process.is_alive():
                process.kill()
                process.join()
    for rank, (known, code) in enumerate(zip(facts, codes, strict=True)):
        said = folder / f"out{rank}"
        known.update(code=code, printed=said.read_text()[:10000] if said.exists() else "")
    note(folder / "report.json", {"ending": ending, "ranks": facts})
    return ending == "finished"


if __name__ == "__main__":
    torch.set_num_threads(1)
    script, top = os.path.abspath(sys.argv[1]), Path(sys.argv[2]).absolute()
    for number, job in enumerate(read(top / "jobs.json")):
        if not launch(script, job, top / str(number)):
            break
