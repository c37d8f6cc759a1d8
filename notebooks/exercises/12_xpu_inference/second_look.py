"""The stages of the build: on a stand-in for the package, and then in the real application."""

import math
import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from tensortrail import open_photo, project, run
from tensortrail.draw.timeline import Span
from tensortrail.exercises import Mistake, Stage, same

from ..kit import calls, devices, files, programs
from .photos import (
    CORNER,
    LOWER_MIDDLE,
    NAMES,
    PACKAGE,
    PHOTO,
    agree,
    cut,
    known_photos,
    normalised,
    part,
    some_frames,
)

CALLER = Path(__file__).with_name("calls_classifier.cpp")
SURE = 0.75  # as in the application
MOST_WAITS, BYTES_A_MILLISECOND, FRAME_BYTES = 4, 10**7, 224 * 224 * 3


class Job(NamedTuple):
    frames: torch.Tensor
    batch_size: int
    unsure: int
    layout: str = ""

    def __str__(self) -> str:
        sizes = f"n = {len(self.frames)}, a batch size of {self.batch_size}"
        return f"{self.layout}{sizes} and {self.unsure} unsure"

    def fewest_runs(self) -> int:
        return sum(math.ceil(count / self.batch_size) for count in (len(self.frames), self.unsure))


def uploaded(timeline: Iterable[Span]) -> float:
    """In bytes, from the time that sim gives to the copies."""
    uploads = [x for x in timeline if x.name == "upload" and x.lane != "host"]
    return sum(x.end - x.start for x in uploads) * BYTES_A_MILLISECOND


def outcomes(header: Path, rows: Iterable[tuple[Any, ...]], where: str) -> list[calls.Outcome]:
    caller = programs.build(CALLER, header, failure=programs.CALLS_YOUR_CLASS)
    return calls.outcomes(caller, rows, where, env=devices.variables(where))


def threshold_and_result(job: Job, weights: torch.Tensor) -> tuple[float, torch.Tensor]:
    first, second = (
        (normalised(frames)[:, :, ::16, ::14].flatten(1) @ weights).softmax(1)
        for frames in (job.frames, job.frames.flip(2))
    )
    highest = first.amax(1, keepdim=True)
    levels = [0, *sorted(highest.flatten().tolist()), 1]
    sure = (levels[job.unsure] + levels[job.unsure + 1]) / 2
    return sure, torch.where(highest < sure, (first + second) / 2, first)


def classifies(
    make_jobs: Callable[[], list[Job]], where: str = "cpu", full: bool = False, busy: bool = False
) -> Callable[[Path], None]:
    def use(header: Path) -> None:
        jobs, weights = make_jobs(), torch.randn(3 * 14 * 16, 1000) / 12
        wanted = [threshold_and_result(job, weights) for job in jobs]
        rows = [(x.frames, x.batch_size, y[0], weights) for x, y in zip(jobs, wanted, strict=True)]
        results = outcomes(header, rows, where)
        for job, (_, right), outcome in zip(jobs, wanted, results, strict=True):
            result, loads, runs, timeline, peak = outcome.result(f"For {job}:")
            same(result, right, f"For {job}, the result", 1e-4)
            if loads != 1:
                raise Mistake(f"One Classifier, used twice, loaded the package {loads} times.")
            if full and runs > job.fewest_runs():
                raise Mistake(
                    f"For {job}, the package ran {runs} times. It needs only {job.fewest_runs()}."
                )
            if busy:
                keeps_it_busy(job, timeline, peak)

    return use


def keeps_it_busy(job: Job, timeline: str, peak: int) -> None:
    spans = devices.timeline(timeline)
    if uploaded(spans) > 2 * job.fewest_runs() * job.batch_size * FRAME_BYTES:
        raise Mistake("It uploads floats. Send the bytes, and divide on the device.")
    if (waits := sum(span.name == "wait" for span in spans)) > MOST_WAITS:
        raise Mistake(
            f"For {job}, the host waited {waits} times. It waits in each cpu() and item(), and in "
            "each upload that is not both pinned and non-blocking."
        )
    if peak >= job.frames.nbytes:
        raise Mistake(
            f"For {job}, it held {peak / 1e6:.0f} MB on the device, and all the frames are only "
            f"{job.frames.nbytes / 1e6:.0f} MB. Upload one batch at a time."
        )


def of_sizes(*triples: tuple[int, int, int]) -> Callable[[], list[Job]]:
    return lambda: [Job(some_frames(n), size, unsure) for n, size, unsure in triples]


def of_every_kind() -> list[Job]:
    planes = some_frames(4, 3, 224, 224).permute(0, 2, 3, 1)
    return [
        *of_sizes((1, 1, 0), (4, 2, 0), (5, 3, 0), (1, 1, 1), (5, 2, 3), (2, 4, 2))(),
        Job(planes, 2, 1, "frames stored as colour planes, "),
        Job(some_frames(2, 230, 240, 3)[:, 3:227, 8:232], 2, 1, "frames cut from larger ones, "),
    ]


def refuses(header: Path) -> None:
    frames = some_frames(2)
    given = {"float32 frames": frames / 255, "no frames": frames[:0]}
    given |= {f"{x} frames": frames.to(getattr(torch, x)) for x in ("int8", "int64")}
    wrong_sizes = [(2, 3, 224, 224), (224, 224, 3), (2, 224, 200, 3), (2, 200, 224, 3)]
    wrong_sizes += [(1, 225, 224, 3), (1, 224, 225, 3), (1, 224, 224, 1), (1, 224, 224, 4)]
    for sizes in [*wrong_sizes, (1, 224, 224, 3, 1)]:
        given[f"frames of sizes {list(sizes)}"] = some_frames(*sizes)
    weights = torch.zeros(3 * 14 * 16, 1000)
    rows = [(frames, 2, 0.5, weights) for frames in given.values()]
    for what, outcome in zip(given, outcomes(header, rows, "cpu"), strict=True):
        outcome.require_refusal(what)


def classified_by_the_program(header: Path, photos: Sequence[Any]) -> list[list[tuple[str, float]]]:
    """What the application prints: for each photograph, three names with their probabilities."""
    files.require(PHOTO, NAMES, PACKAGE)
    main = project("classifier") / "main.cpp"
    text = main.read_text("utf-8").replace('"classifier.h"', f'"{header}"')
    program = programs.compiled(text, [f"-I{main.parent}"], "The application does not compile.")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.ppm") for number in range(len(photos))]
        for file, photo in zip(paths, photos, strict=True):
            photo.save(file)
        printed = run(program, devices.of_packages(), PACKAGE, NAMES, *paths, timeout=120).out
    pairs = [(name, float(p)) for p, name in re.findall(r"^  ([\d.]+)  (.*)", printed, re.M)]
    if len(pairs) != 3 * len(paths):
        raise Mistake(f"The program should list three classes for each file. It said:\n{printed}")
    return [pairs[start : start + 3] for start in range(0, len(pairs), 3)]


_working: set[str] = set()  # the text of a header that has passed every stage


def runs_as_a_program(header: Path) -> None:
    _working.clear()
    known = known_photos()
    results = classified_by_the_program(header, [photo for photo, *_ in known.values()])
    for (what, (_, first, second)), three in zip(known.items(), results, strict=True):
        wanted = (first + second) / 2 if first.max() < SURE else first
        for rank, (name, probability) in enumerate(three):
            agree(what, name, probability, wanted, rank)
    _working.add(header.read_text())


def draw_the_classes(header: Path) -> str:
    from matplotlib import pyplot

    if header.read_text() not in _working:
        raise Mistake("The program does not work yet.")
    photo = open_photo(PHOTO)
    photos = [photo, part(photo, *LOWER_MIDDLE), part(photo, *CORNER)]
    results = classified_by_the_program(header, photos)
    _, axes = pyplot.subplots(1, 3, figsize=(7.5, 3))
    for axis, each, three in zip(axes, photos, results, strict=True):
        axis.imshow(cut(each))
        axis.set(xticks=[], yticks=[], xlabel="\n".join(f"{name} {p:.0%}" for name, p in three))
    winners = ", ".join(three[0][0] for three in results)
    return f"The photograph and two parts of it, with the classes from your program: {winners}."


STAGES = [
    Stage("right answers", use=classifies(of_every_kind)),
    Stage("full batches", use=classifies(of_sizes((6, 3, 0), (16, 4, 4), (9, 4, 5)), full=True)),
    Stage("bad input", use=refuses),
    Stage("the device", use=classifies(of_sizes((2, 2, 0), (5, 3, 2)), "sim:1")),
    Stage("a busy device", use=classifies(of_sizes((81, 2, 15)), "sim:1", full=True, busy=True)),
    Stage("the program", use=runs_as_a_program),
]
