"""Lesson 25's figures."""

from collections.abc import Mapping
from typing import NamedTuple

from matplotlib import pyplot, ticker

from tensortrail import Diagram, show_plot


class Step(NamedTuple):
    seconds: float  # for a token
    bytes: int  # of the weights
    perplexity: float


def draw_traffic(weights: int) -> None:
    megabytes = f"{weights * 4 / 1e6:.0f} MB"
    diagram = Diagram(
        "Each call of the model brings every weight from memory",
        f"A call reads {megabytes} of weights, which do not fit in the processor's caches. In "
        "prefill, a weight is then used for every token of the prompt. In decoding it is used "
        "once, for one multiplication and one addition.",
        gap=(90, 28),
    )
    diagram.box("memory", 0, (0, 1), f"Memory\n{megabytes} of weights", "blue")
    diagram.box("prefill", 1, 0, "Prefill, 256 tokens\nuses each weight 256 times", "green")
    diagram.box("decoding", 1, 1, "Decoding, 1 token\nuses each weight once", "red")
    diagram.box("busy", 2, 0, "The arithmetic\nsets the pace", "none")
    diagram.box("idle", 2, 1, "The memory\nsets the pace", "none")
    diagram.arrow("memory", "prefill", megabytes)
    diagram.arrow("memory", "decoding", megabytes)
    diagram.arrow("prefill", "busy", dashed=True)
    diagram.arrow("decoding", "idle", dashed=True)
    diagram.show()


def draw_roofline(seconds: Mapping[int, float], weights: int, bandwidth: float) -> None:
    """`seconds` has the time of a float32 product with that many weights, by its tokens."""
    intensities = [2 * n / 4 for n in seconds]
    speeds = [2 * n * weights / time / 1e9 for n, time in seconds.items()]
    top = max(speeds)
    left, corner, right = intensities[0] / 2, top * 1e9 / bandwidth, intensities[-1] * 2
    _, axis = pyplot.subplots(figsize=(6.5, 3.4), layout="constrained")
    axis.loglog([left, corner], [left * bandwidth / 1e9, top], "k", label="limit: the memory")
    axis.loglog([corner, right], [top, top], "k--", label="limit: the fastest product here")
    axis.plot(intensities, speeds, "o", label="torch's product, by its number of tokens")
    for n, intensity, speed in zip(seconds, intensities, speeds, strict=True):
        axis.annotate(str(n), (intensity, speed), xytext=(6, -11), textcoords="offset points")
    axis.set(xlabel="operations per byte of weights", ylabel="billion operations per second")
    for each in (axis.xaxis, axis.yaxis):
        each.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        each.set_major_formatter("{x:g}")
        each.set_minor_formatter(ticker.NullFormatter())
    axis.margins(x=0, y=0.12)
    axis.legend(loc="lower right")
    times = ", ".join(f"{n}: {time * 1e3:.0f} ms" for n, time in seconds.items())
    show_plot(f"Few tokens lie under the roof's slope, and many under its top. By tokens, {times}.")


def draw_steps(steps: Mapping[str, Step], bandwidth: float) -> None:
    first = next(iter(steps.values()))
    _, axis = pyplot.subplots(figsize=(8, 1.2 + 0.42 * len(steps)), layout="constrained")
    limits = [step.bytes / bandwidth * 1e3 for step in steps.values()]
    bars = axis.barh(list(steps), [x.seconds * 1e3 for x in steps.values()], color="#bcd7f5")
    axis.plot(limits, list(steps), "k|", markersize=20, label="the time to read the weights")
    labels = [
        f"{1 / x.seconds:.0f} tokens/s, perplexity {x.perplexity:.2f} "
        f"({round(100 * (x.perplexity / first.perplexity - 1), 1) + 0:+.1f}%)"
        for x in steps.values()
    ]
    axis.bar_label(bars, labels, padding=4, fontsize=9)
    axis.set_xlim(0, 1.9e3 * max(step.seconds for step in steps.values()))
    axis.set(xlabel="milliseconds for a token", ylim=(len(steps) - 0.4, -0.6))
    axis.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, markerscale=0.6)
    show_plot(
        "\n".join(
            f"{name}: {x.seconds * 1e3:.1f} ms (limit {limit:.1f}), {label}"
            for (name, x), limit, label in zip(steps.items(), limits, labels, strict=True)
        )
    )
