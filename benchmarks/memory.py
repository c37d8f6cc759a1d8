"""One learner's peak memory in each lesson: memory.py [LESSON...], in a warmed environment.

It adds up a kernel and all that it starts, five times a second. Private memory is what each further
learner costs. Resident memory also counts the libraries, which a class shares.
"""

import contextlib
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import psutil

from tensortrail.course import lessons, warm


def in_use() -> tuple[int, int]:
    private = resident = 0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            memory = process.memory_info()
            private += memory.rss - memory.shared
            resident += memory.rss
    return private, resident


def main() -> None:
    print("| Lesson | Private | Resident |\n| --- | --- | --- |")
    for lesson in [*map(lessons.find, sys.argv[1:])] or lessons.here():
        with ThreadPoolExecutor() as pool:
            running, samples = pool.submit(warm.run_lesson, lesson), [(0, 0)]
            while not wait([running], timeout=0.2).done:
                samples.append(in_use())
            running.result()
        private, resident = (max(column) / 1e9 for column in zip(*samples, strict=True))
        print(f"| {lesson.name} | {private:.2f} GB | {resident:.2f} GB |", flush=True)


if __name__ == "__main__":
    main()
