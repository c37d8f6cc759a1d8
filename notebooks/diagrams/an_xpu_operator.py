"""The figures of SYCL 03."""

import itertools

import torch

from tensortrail import Diagram


def draw_call(device: torch.device) -> None:
    used = "xpu" if device.type == "xpu" else "cpu"  # sim passes a call on to the CPU's entry
    diagram = Diagram(
        "One call, from Python to the device",
        "The dispatcher's XPU and CPU entries hold the same host function, which queues the same "
        "kernel. On an XPU it uses torch's queue and returns at once. On the CPU it uses its own "
        f"queue and waits. Here the {used.upper()} entry is used.",
        gap=(40, 30),
    )
    diagram.box("call", (0, 1), 0, "torch.ops.sycl_norm.rms_norm(x, weight, eps)")
    host = "The host function, in a .cpp file\nchecks, sets the device, makes y, takes pointers"
    diagram.box("host", (0, 1), 2, host, "yellow")
    kernel = "The kernel, in a .sycl file\none work-group for each row"
    diagram.box("kernel", (0, 1), 4, kernel, "blue")
    queues = {
        "xpu": "Torch's queue for that GPU\nthe host returns at once",
        "cpu": "Our queue for the CPU\nthe host waits",
    }
    for column, (kind, text) in enumerate(queues.items()):
        colour = "green" if kind == used else "empty"
        diagram.box(kind, column, 1, f"The dispatcher's {kind.upper()} entry", colour)
        diagram.box(f"{kind} queue", column, 3, text, colour)
        for start, end in itertools.pairwise(["call", kind, "host", f"{kind} queue", "kernel"]):
            diagram.arrow(start, end, dashed=kind != used)
    diagram.show()


def draw_reads(width: int, size: int) -> None:
    """Which item reads each slot of a row, for two ways to share it out."""
    turns = width // size
    diagram = Diagram(
        "Which item reads each slot of a row. Green is the first turn of the loop",
        f"With a piece for each item, the first turn's {size} reads are {turns} slots apart. With "
        f"a strided loop, they are the first {size} slots, side by side.",
        gap=(6, 22),
    )
    ways = {
        "A piece for each item": [divmod(slot, turns) for slot in range(width)],
        "A strided loop": [(slot % size, slot // size) for slot in range(width)],
    }
    for row, (way, readers) in enumerate(ways.items()):
        diagram.box(way, 0, row, colour="none")
        for slot, (item, turn) in enumerate(readers):
            diagram.box(f"{way} {slot}", slot + 1, row, str(item), "grey" if turn else "green")
    diagram.show()


def draw_reduction(values: torch.Tensor) -> None:
    levels = [values]
    while len(levels[-1]) > 1:
        levels.append(levels[-1].view(2, -1).sum(0))
    steps, total = len(levels) - 1, levels[-1].item()
    diagram = Diagram(
        "A reduction in local memory",
        f"{len(values)} slots are halved {steps} times, with a barrier before each step, until "
        f"slot 0 holds {total:g}. Then every item reads slot 0.",
        gap=(14, 64),
    )
    for step, level in enumerate(levels):
        half = len(level)
        code = f"slots[me] += slots[me + {half}]" if step else "slots[me] = value"
        diagram.box(f"code {step}", 0, step, code, "none")
        for me, value in enumerate(level.tolist()):
            colour = "green" if step else "blue"
            diagram.box(f"{step} {me}", me + 1, step, f"{value:g}\nslot {me}", colour)
            if step:
                diagram.arrow(f"{step - 1} {me}", f"{step} {me}")
                diagram.arrow(f"{step - 1} {me + half}", f"{step} {me}", dashed=True)
    diagram.box("code", 0, steps + 1, "return slots[0]", "none")
    diagram.box("all", (1, len(values)), steps + 1, f"every item gets {total:g}", "yellow")
    diagram.arrow(f"{steps} 0", "all")
    diagram.show()
