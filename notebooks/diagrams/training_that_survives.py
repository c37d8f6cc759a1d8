"""Lesson 22: what a run remembers, how it is saved, and where its data comes from."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import torch

from tensortrail import Diagram, show_plot


def draw_state() -> None:
    diagram = Diagram(
        "What one step needs",
        "A step reads and changes the model, the optimiser and the generator, so the checkpoint "
        "holds those, and the step's number. The learning rate and the batch follow from that.",
        gap=(56, 16),
    )
    saved = {
        "model": "model\nparameters and buffers",
        "optimiser": "optimiser\nrunning averages",
        "generator": "generator\nfor dropout's masks",
    }
    for row, (name, text) in enumerate(saved.items()):
        diagram.box(name, 0, row, text, "green")
    diagram.box("number", 0, (3, 4), "step number", "green")
    diagram.box("rate", 1, 3, "learning rate", "blue")
    diagram.box("batch", 1, 4, "batch", "blue")
    diagram.box("step", 2, (0, 4), "one step\nforward,\nbackward,\nupdate", "yellow")
    for name in [*saved, "rate", "batch"]:
        diagram.arrow(name, "step")
    diagram.arrow("number", "rate")
    diagram.arrow("number", "batch")
    diagram.frame("saved", *saved, "number")
    diagram.show()


def plot_resumed(unbroken: Sequence[float], resumed: Mapping[str, Sequence[float]]) -> None:
    """Each resumed run has the losses of the last steps."""
    _, axes = plt.subplots(1, len(resumed), figsize=(8.5, 2.6), sharey=True, layout="tight")
    for axis, (name, losses) in zip(axes, sorted(resumed.items()), strict=True):
        steps = range(len(unbroken) - len(losses), len(unbroken))
        axis.plot(steps, unbroken[steps.start :], linewidth=5, color="lightgrey", label="unbroken")
        axis.plot(steps, losses, linewidth=1.2, label="resumed")
        axis.set(title=name, xlabel="step", xticks=steps[::5])
    axes[0].set(ylabel="loss")
    axes[-1].legend()
    show_plot("Three resumed runs. Only the one with all three parts lies on the unbroken run.")


def draw_replacing() -> None:
    diagram = Diagram(
        "Two ways to save, moment by moment",
        "Saving in place empties the file and then fills it, so for a while there is no whole "
        "checkpoint. Writing a second file and renaming it leaves a whole one at every moment.",
        gap=(28, 20),
    )
    old, new = ("step 20", "green"), ("step 30", "green")
    rows: dict[str, list[tuple[str, str] | None]] = {
        "in place: run.pt": [old, ("empty", "red"), ("half", "red"), new, None],
        "safely: run.pt": [old, old, old, old, new],
        "run.pt.partial": [None, ("empty", "grey"), ("half", "grey"), ("step 30", "grey"), None],
    }
    for column, moment in enumerate(["before", "open", "write", "close", "rename"], 1):
        diagram.box(moment, column, 0, moment, "none")
    for row, (name, files) in enumerate(rows.items(), 1):
        diagram.box(name, 0, row, name, "none")
        for column, file in enumerate(files, 1):
            if file:
                diagram.box(f"{row} {column}", column, row, *file)
    diagram.arrow("3 4", "2 5")
    diagram.show()


def draw_workers() -> None:
    diagram = Diagram(
        "A data loader with two workers",
        "The sampler hands indices to two workers, each with a copy of the dataset. Their batches "
        "are put back in order for the loop. Both workers share the default generator.",
        gap=(56, 28),
    )
    diagram.box("sampler", 0, (0, 2), "sampler\nchooses\nindices", "blue")
    diagram.box("generator", 1, 1, "default generator\none for all threads", "red")
    diagram.box("queue", 2, (0, 2), "queue\nputs batches\nback in order", "blue")
    diagram.box("loop", 3, 1, "your loop", "yellow")
    for row, name in [(0, "worker 1"), (2, "worker 2")]:
        diagram.box(name, 1, row, f"{name}\na copy of the dataset", "green")
        diagram.arrow("sampler", name)
        diagram.arrow(name, "queue")
        diagram.arrow("generator", name, dashed=True)
    diagram.arrow("queue", "loop")
    diagram.show()


def draw_positions(rows: int, batch_size: int, first_step: int) -> None:
    first = first_step * batch_size
    diagram = Diagram(
        "From a position to a row",
        f"With {rows} rows and batches of {batch_size}, step {first_step} starts at position "
        f"{first}, in the middle of epoch {first // rows}. Each epoch has its own order of rows.",
        gap=(8, 14),
    )
    for row, name in enumerate(["step", "position", "epoch", "row"]):
        diagram.box(name, 0, row, name, "none")
    for start in range(0, 2 * rows, batch_size):
        colour = "yellow" if start == first else "grey"
        step = str(start // batch_size)
        diagram.box(f"step {step}", (start + 1, start + batch_size), 0, step, colour)
        for position in range(start, start + batch_size):
            diagram.box(f"position {position}", position + 1, 1, str(position), colour)
    for epoch, colour in enumerate(["blue", "purple"]):
        left = epoch * rows + 1
        diagram.box(f"epoch {epoch}", (left, left + rows - 1), 2, str(epoch), colour)
        order = torch.randperm(rows, generator=torch.Generator().manual_seed(epoch))
        for column, number in enumerate(order.tolist(), left):
            diagram.box(f"row {column}", column, 3, str(number), colour)
    diagram.show()
