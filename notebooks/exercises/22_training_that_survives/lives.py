"""Run the build's trainer, kill it, and run it again. A life is one process that calls `train`."""

import dataclasses
import re
import signal
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt

from tensortrail import run
from tensortrail.exercises import Mistake

from ..kit import devices, programs, reports

CALLER = Path(__file__).with_name("kills_the_trainer.cpp")
BATCH, STEPS_AN_EPOCH, STEPS = 4, 7, 23
FATES = {
    "step": "in step {}",
    "early_byte": "at the start of the save after step {}",
    "middle_byte": "halfway through the save after step {}",
    "late_byte": "near the end of the save after step {}",
    "before_rename": "just before the rename after step {}",
    "after_rename": "just after the rename after step {}",
}
Kills = Sequence[tuple[str, int]]


@dataclass(frozen=True)
class Life:
    """In the order in which the program reads them."""

    who: str = "learner"
    file: str = "run.pt"
    device: str = "cpu"
    steps: int = STEPS
    save_every: int = 5
    workers: int = 2
    noisy: int = 1  # the model has dropout
    fate: str = "none"
    at: int = -1


class Step(NamedTuple):
    positions: list[int]
    weights: str  # a digest, from before the step
    draw: str  # from the device's default generator


@dataclass(frozen=True)
class Story:
    """What one life reported."""

    steps: list[Step]
    rates: list[int]  # the steps that job.rate was asked for
    said: reports.Said

    @classmethod
    def read(cls, text: str) -> "Story":
        found = re.findall(r"\n@step (\S+), (\S+) (\S+)\n", text)
        steps = [Step([*map(int, items.split(","))], *rest) for items, *rest in found]
        return cls(steps, [*map(int, re.findall(r"\n@rate (\S+)\n", text))], reports.read(text))

    @property
    def was_killed(self) -> bool:
        return self.said["signal"] == str(signal.SIGKILL.value)

    @property
    def numbers(self) -> list[int]:
        return [step.positions[0] // BATCH for step in self.steps]

    @property
    def weights(self) -> list[str]:
        """Before each step, and at the end if it got there."""
        last = [self.said["finished"]] if "finished" in self.said else []
        return [step.weights for step in self.steps] + last

    def require_no_fault(self, when: str, may_be_killed: bool = False) -> None:
        if "wrong" in self.said:
            raise Mistake(f"{when}: {self.said['wrong']}")
        if "threw" in self.said:
            raise Mistake(f"{when}, it threw: {self.said['threw'][:400]}")
        if "finished" not in self.said and not (may_be_killed and self.was_killed):
            number = int(self.said["signal"])
            ending = f"crashed ({signal.strsignal(number)})" if number else "ended the program"
            raise Mistake(f"{when}, it {ending}.")


def stories_in(folder: str, header: Path, lives: Sequence[Life]) -> list[Story]:
    program = programs.build(CALLER, header)
    words = [" ".join(map(str, dataclasses.astuple(life))) for life in lives]
    ran = run(program, folder, *words, env=devices.variables(lives[-1].device), timeout=60)
    return [Story.read(text) for text in ran.out.split("\n@life \n")[1:]]


def stories(header: Path, *lives: Life) -> list[Story]:
    with tempfile.TemporaryDirectory() as folder:
        return stories_in(folder, header, lives)


def require_batches(story: Story, first: int, when: str) -> None:
    for number, step in enumerate(story.steps, first):
        if step.positions != (right := list(range(number * BATCH, (number + 1) * BATCH))):
            raise Mistake(
                f"{when}, step {number} should get the positions {right}, not {step.positions}."
            )


def trains(header: Path, steps: int, workers: int) -> None:
    plain = Life(steps=steps, workers=workers, noisy=0, fate="slow_item" if workers else "none")
    right, mine = stories(header, Life("checker", steps=steps, noisy=0), plain)
    mine.require_no_fault("With no checkpoint")
    require_batches(mine, 0, "With no checkpoint")
    if len(mine.steps) != steps:
        raise Mistake(f"It called job.loss {len(mine.steps)} times, but job.steps is {steps}.")
    if int(mine.said["threads"]) != workers:
        raise Mistake(
            f"{mine.said['threads']} workers called job.item, but job.workers is {workers}."
        )
    if set(mine.rates) < set(range(steps)) or (mine.rates and min(mine.rates) != 0):
        raise Mistake(f"It should ask job.rate for each step from 0, but asked for {mine.rates}.")
    for taken, (got, want) in enumerate(zip(mine.weights, right.weights, strict=True)):
        if got != want:
            advice = "Use AdamW's defaults, set_lr on each group (not a copy), backward and step."
            advice = advice if taken <= 1 else "Each step needs zero_grad(), and its own rate."
            raise Mistake(f"After step {taken - 1}, the weights are not a plain loop's. {advice}")


def require_same_run(story: Story, unbroken: Story, first: int, when: str) -> None:
    """The first thing to differ tells what the checkpoint lacks."""
    if story.numbers[:1] != [first]:
        began = f"at step {story.numbers[0]}" if story.steps else "no step"
        raise Mistake(f"{when}, it should go on from step {first}, but its data began {began}.")
    require_batches(story, first, when)
    if story.weights[0] != unbroken.weights[first]:
        raise Mistake(f"{when}, the model's parameters or buffers are not those of step {first}.")
    if story.steps[0].draw != unbroken.steps[first].draw:
        raise Mistake(f"{when}, the default generator gives other numbers than in an unbroken run.")
    if first not in story.rates:
        raise Mistake(f"{when}, it did not ask job.rate for step {first}.")
    if story.weights != unbroken.weights[first : first + len(story.weights)]:
        raise Mistake(
            f"{when}, it has the right weights, data and random numbers, but then makes another "
            "update than an unbroken run. Is the optimiser's state restored?"
        )


def killed_runs(header: Path, kills: Kills, save_every: int, where: str) -> list[Story]:
    """An unbroken life, one for each kill, and one that is left to finish."""
    life = Life(device=where, save_every=save_every)
    killed = [dataclasses.replace(life, fate=fate, at=at) for fate, at in kills]
    last = dataclasses.replace(life, device=where.replace(":0", ":1"), workers=3)
    return stories(header, dataclasses.replace(life, file="unbroken.pt"), *killed, last)


def survives(header: Path, kills: Kills, save_every: int = 5, where: str = "cpu") -> None:
    unbroken, *broken = killed_runs(header, kills, save_every, where)
    unbroken.require_no_fault("In an unbroken run")
    require_batches(unbroken, 0, "In an unbroken run")
    if len({step.draw for step in unbroken.steps}) < STEPS - 2:
        raise Mistake("Its steps get the same random numbers, so dropout always drops the same.")

    first, when = 0, "At its first start"
    for story, (fate, at) in zip(broken, [*kills, ("none", -1)], strict=True):
        story.require_no_fault(when, may_be_killed=fate != "none")
        require_same_run(story, unbroken, first, when)
        if fate == "none":
            break
        if not story.was_killed or story.numbers[-1] != at:
            thing = "rename a file" if "rename" in fate else "save"
            raise Mistake(f"With save_every = {save_every}, it should {thing} after step {at}.")
        first = at + 1 if fate == "after_rename" else at - at % save_every
        when = "After a kill " + FATES[fate].format(at)

    if story.numbers[-1] != STEPS - 1:
        raise Mistake(f"{when}, its last step was {story.numbers[-1]}, and not {STEPS - 1}.")
    if int(story.said["lowest"]) < first * BATCH:
        raise Mistake(f"{when}, it loaded the items of finished steps. That could take hours.")
    if "overwritten" in unbroken.said and any(fate != "step" for fate, _ in kills):
        raise Mistake("It writes into the old checkpoint, which a kill would leave damaged.")


def stays_finished(header: Path, steps: int) -> None:
    life = Life(steps=steps)
    killed = dataclasses.replace(life, file="killed.pt", fate="after_rename", at=steps - 1)
    first, second, *broken = stories(header, life, life, killed, killed)
    first.require_no_fault("In an unbroken run")
    second.require_no_fault("Started after its end")
    if second.steps:
        raise Mistake(f"Started after its end, it trained again, from step {second.numbers[0]}.")
    if second.weights != first.weights[-1:]:
        raise Mistake("Started after its end, it did not load the final weights.")
    if first.said.get("published") != first.weights[-1]:
        raise Mistake("It should call job.publish when the model has its final weights.")
    if all(story.said.get("published") != first.weights[-1] for story in broken):
        raise Mistake("Killed just after its last save and started again, it never published.")


def keeps_a_damaged_file(header: Path, fraction_left: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        stories_in(folder, header, [Life(steps=5)])
        if not (file := Path(folder, Life.file)).exists():
            raise Mistake("It left no checkpoint at job.path.")
        file.write_bytes(damaged := file.read_bytes()[: int(fraction_left * file.stat().st_size)])
        [story] = stories_in(folder, header, [Life()])
        if "threw" not in story.said or not file.exists() or file.read_bytes() != damaged:
            raise Mistake("Given a damaged checkpoint, it should throw, and leave the file alone.")


def plot_lives(header: Path) -> str:
    kills = [("step", 3), ("step", 8), ("middle_byte", 14), ("step", 21)]
    unbroken, *broken = killed_runs(header, kills, 5, "cpu")
    names = ["unbroken", *(f"process {n}" for n in range(1, len(broken) + 1))]
    plt.figure(figsize=(7.5, 2.8), layout="tight")
    for name, story in zip(names, [unbroken, *broken], strict=True):
        pairs = zip(story.numbers, story.weights, strict=False)
        colours = ["tab:green" if unbroken.weights[n] == x else "tab:red" for n, x in pairs]
        plt.barh([name] * len(colours), 0.9, 0.6, story.numbers, color=colours)
        if story.was_killed:
            plt.plot(story.numbers[-1] + 1.3, name, "kx")
    for step in range(STEPS_AN_EPOCH, STEPS, STEPS_AN_EPOCH):
        plt.axvline(step - 0.05, color="grey", linestyle=":")
    plt.gca().invert_yaxis()
    plt.gca().set(xlabel="step (dotted: a new epoch; cross: SIGKILL)")
    plt.title("Green: the weights are the unbroken run's, bit for bit", fontsize=10)
    return "The steps that each process took. Each goes on from the last whole checkpoint."
