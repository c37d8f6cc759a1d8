"""A class on the hub, through nginx and HTTPS on loopback: hub.py [LEARNERS], as root.

One learner logs in and runs lesson 01 alone. Then the others log in at once, and as many as memory
allows run it at once, with no pause between cells. It needs `--extras`, and nginx.
"""

import contextlib
import functools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import psutil

from tensortrail.course import lessons, warm

sys.path.append(str(Path(__file__).parents[1] / "classroom"))
import rehearsal  # noqa: E402

LESSON = lessons.find("01")
SPARE_MEMORY = 2e9


@contextlib.contextmanager
def https_proxy(hub: rehearsal.Hub) -> Iterator[tuple[str, Path]]:
    """The guide's nginx.conf, with a certificate of our own making."""
    (folder := hub.homes / "nginx").mkdir()
    port, certificate = rehearsal.free_port(), folder / "certificate.pem"
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    make += [
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-keyout",
        "key.pem",
        "-out",
        certificate.name,
    ]
    subprocess.run(make, cwd=folder, check=True, capture_output=True)
    site = (rehearsal.ROOT / "classroom/nginx.conf").read_text()
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}").replace(
        "/etc/ssl/hub", str(folder)
    )
    site = site.replace("http://127.0.0.1:8000", hub.url)
    main = (
        f"pid {folder}/pid; error_log {folder}/log; events {{}} http {{ access_log off;\n{site}}}"
    )
    (folder / "nginx.conf").write_text(main)
    nginx = ["nginx", "-c", str(folder / "nginx.conf")]
    subprocess.run(nginx, check=True)
    try:
        yield f"https://127.0.0.1:{port}", certificate
    finally:
        subprocess.run([*nginx, "-s", "stop"], check=True)


def private_memory(hub: rehearsal.Hub) -> int:
    total = 0
    for process in psutil.Process(hub.process.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += (memory := process.memory_info()).rss - memory.shared
    return total


def at_once(
    what: str, hub: rehearsal.Hub, action: Callable[[Any], Any], subjects: Sequence[Any]
) -> tuple[list[Any], float]:
    """Print a row, and return the results and the peak memory that each subject added."""

    def timed(subject: Any) -> tuple[Any, float]:
        began = time.monotonic()
        return action(subject), time.monotonic() - began

    before = peak = private_memory(hub)
    with ThreadPoolExecutor(len(subjects)) as pool:
        running = [pool.submit(timed, subject) for subject in subjects]
        while wait(running, timeout=1).not_done:
            peak = max(peak, private_memory(hub))
    results, seconds = zip(*(each.result() for each in running), strict=True)
    each = (max(peak, private_memory(hub)) - before) / len(subjects)
    times = f"{statistics.median(seconds):.0f} s | {max(seconds):.0f} s"
    print(f"| {what} | {len(subjects)} | {times} | {each / 1e9:.2f} GB |", flush=True)
    return list(results), each


def run_the_lesson(learner: rehearsal.Learner) -> None:
    if "Compiling" in learner.run_lesson(LESSON.path.name):
        raise RuntimeError("A cell was not in the shared cache.")


def edit_a_cell(learner: rehearsal.Learner) -> None:
    learner.run(f'%%cpp\nstd::cout << torch::ones({{2, 3}}) << "{learner.name}";')


def main(size: int) -> None:
    warm.run_lesson(LESSON)
    names = [f"learner{number}" for number in range(size + 1)]
    print("| Step | Learners | Median | Slowest | Memory that each adds |\n|" + " --- |" * 5)
    with rehearsal.hub(names) as hub, https_proxy(hub) as (url, certificate):
        log_in = functools.partial(rehearsal.Learner, url, certificate=certificate)
        alone, _ = at_once("Log in", hub, log_in, names[:1])
        _, need = at_once("Run all of lesson 01", hub, run_the_lesson, alone)
        at_once("Run an edited C++ cell", hub, edit_a_cell, alone)
        alone[0].stop_the_server()
        everyone, _ = at_once("Log in", hub, log_in, names[1:])
        fitting = everyone[: int((psutil.virtual_memory().available - SPARE_MEMORY) / need)]
        at_once("Run all of lesson 01", hub, run_the_lesson, fitting)
        at_once("Run an edited C++ cell", hub, edit_a_cell, fitting)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 30)
