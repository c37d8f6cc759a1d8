"""How `tensortrail progress` grows with the class. Every workspace is the whole solved course."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tensortrail.course import lessons


def seconds(workspaces: list[Path]) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "tensortrail", "progress", *map(str, workspaces)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        course = [Path(shutil.copy(lesson.path, scratch)) for lesson in lessons.every()]
        workspaces = [Path(scratch, f"learner{number}") for number in range(300)]
        for workspace in workspaces:
            workspace.mkdir()
            for lesson in course:
                (workspace / lesson.name).hardlink_to(lesson)
        rounds = [(seconds(workspaces[:30]), seconds(workspaces)) for _ in range(3)]
    few, many = map(statistics.median, zip(*rounds, strict=True))
    print(f"30 workspaces: {few:.2f} s. 300: {many:.2f} s, {many / few:.1f} times (at most 10).")
    return 0 if many / few <= 10 else 1


if __name__ == "__main__":
    sys.exit(main())
