"""An edited cell on the launcher's other routes, against conda's: routes.py --pip --system ..."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from cells import MODULE, PROGRAM, edited, medians, row, shell

LAB = Path(__file__).resolve().parents[1] / "lab"
CELLS = {"cpp": ("", PROGRAM), "cpp_module": ("m", MODULE)}


def run_edited(magic: str) -> None:
    line, text = CELLS[magic]
    shell.run_cell_magic(magic, line, edited(text))


@contextlib.contextmanager
def on_route(route: str) -> Iterator[Callable[[str], object]]:
    """A function that does `run_edited` in that route's environment."""
    command = [str(LAB), route, "run", "python", __file__, "--serve"]
    path = [place for place in os.get_exec_path() if not place.startswith(sys.prefix)]
    env, pipe = {**os.environ, "PATH": os.pathsep.join(path)}, subprocess.PIPE  # not our clang
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True) as server:

        def ask(magic: str) -> None:
            assert server.stdin and server.stdout
            print(magic, file=server.stdin, flush=True)
            assert server.stdout.readline()

        yield ask


def compare(route: str, magic: str, ask: Callable[[str], object]) -> bool:
    ask(magic)  # the one-time builds
    run_edited(magic)
    times = medians(lambda: ask(magic), lambda: run_edited(magic), 9)
    return row(f"Edited `%%{magic}` cell, `{route}`", "conda", times, "s", 2, False)


def main(routes: list[str]) -> int:
    shell.run_line_magic("load_ext", "tensortrail")
    if routes == ["--serve"]:
        for magic in sys.stdin:
            run_edited(magic.strip())
            print("done", flush=True)
        return 0
    met = []
    for route in routes or ["--pip"]:
        with on_route(route) as ask:
            met += [compare(route, magic, ask) for magic in CELLS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        sys.exit(main(sys.argv[1:]))
