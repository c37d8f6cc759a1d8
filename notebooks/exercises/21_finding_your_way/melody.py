"""The build's Python original, its cases and its picture."""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def spectrogram(samples: Tensor, width: int, beta: float) -> Tensor:
    window = torch.signal.windows.kaiser(width, beta=beta, sym=False, dtype=samples.dtype)
    return torch.stft(samples, width, window=window.to(samples.device), return_complex=True).abs()


def pitches(levels: Tensor, rate: int) -> Tensor:
    hertz = torch.fft.rfftfreq(2 * (len(levels) - 1), 1 / rate, dtype=levels.dtype)
    return hertz.to(levels.device)[F.lp_pool1d(levels, 2, 4, ceil_mode=True).argmax(0)]


def notes(hertz: Tensor, edges: Tensor) -> tuple[Tensor, ...]:
    steps = torch.bucketize(hertz, edges, right=True)
    return tuple(torch.unique_consecutive(steps, return_counts=True))


def calls_spectrogram(module: Any, samples: Tensor, width: int, beta: float) -> Any:
    return module.spectrogram(samples, width, beta)


def calls_pitches(module: Any, levels: Tensor, rate: int) -> Any:
    return module.pitches(levels, rate)


def calls_notes(module: Any, hertz: Tensor, edges: Tensor) -> Any:
    return module.notes(hertz, edges)


def calls_both(module: Any, samples: Tensor, levels: Tensor) -> dict[str, Any]:
    return {
        "The result of spectrogram": module.spectrogram(samples, 16, 4.0),
        "The result of pitches": module.pitches(levels, 8000),
    }


def recordings() -> Iterator[tuple[Tensor, int, float]]:
    yield torch.tensor([1.0, 0.5, -2.0, 0.0, 3.0, 1.5]), 4, 2.0
    yield torch.randn(40), 16, 8.5
    yield torch.randn(50, dtype=torch.float64), 15, 0.5
    yield torch.randn(61)[1::2], 8, 12.0


def odd_betas() -> Iterator[tuple[Tensor, int, float]]:
    for beta in (0.0, -0.25, -8.0):
        yield torch.randn(12), 8, beta


def spectrograms() -> Iterator[tuple[Tensor, int]]:
    yield torch.tensor([[1.0, 1, 1, 1], [0, 3, 0, 0], [0, 0, 0, 2.5]]), 8
    yield torch.tensor([[1.0, 1, 1, 1, 0], [0, 0, 0, 0, 1], [0, 0, 1.9, 0, 0]]), 100
    yield torch.rand(9, 161, dtype=torch.float64), 44100
    yield torch.rand(14, 5).t(), 8000


def pitches_and_edges() -> Iterator[tuple[Tensor, Tensor]]:
    edges = torch.tensor([400.0, 500.0, 600.0])
    yield torch.tensor([440.0, 450.0, 660.0]), edges
    yield torch.tensor([440.0, 500.0, 510.0, 100.0, 440.0, 400.0]), edges
    yield torch.tensor([0.5, 0.25, 0.1], dtype=torch.float64), torch.tensor([0.25]).double()
    yield torch.zeros(0), edges


def on_meta() -> Iterator[tuple[Tensor, Tensor]]:
    yield torch.empty(40, device="meta"), torch.empty(9, 11, device="meta")


def plot_tune(module: Any) -> str:
    from matplotlib import pyplot

    rate, width, names = 8000, 512, "CDEFGA"
    scale = torch.tensor([523.0, 587.0, 659.0, 698.0, 784.0, 880.0])
    played = scale[[0, 1, 2, 0, 2, 3, 4, 5, 4]].repeat_interleave(2048)
    samples = torch.sin(2 * torch.pi * played.cumsum(0) / rate) + torch.randn(len(played)) / 2
    levels = module.spectrogram(samples, width, 8.0)
    hertz = module.pitches(levels, rate)
    found, lengths = module.notes(hertz, (scale[1:] + scale[:-1]) / 2)

    step = width / rate  # a pitch covers four frames, each a quarter of the width
    _, axes = pyplot.subplots(figsize=(6.5, 3), layout="constrained")
    extent = (0, len(samples) / rate, -rate / width / 2, (rate + rate / width) / 2)
    axes.imshow(levels, origin="lower", aspect="auto", cmap="Blues", extent=extent)
    axes.plot((torch.arange(len(hertz)) + 0.5) * step, hertz, ".", color="darkorange")
    for note, middle in zip(found.tolist(), lengths.cumsum(0) - lengths / 2, strict=True):
        axes.text(float(middle) * step, float(scale[note]) + 55, names[note], ha="center")
    axes.set(xlim=extent[:2], ylim=(400, 1020), xlabel="seconds", ylabel="hertz")
    axes.set_title("Your spectrogram (blue), pitches (dots) and notes (letters)")
    return "The spectrogram of a noisy tune, with a dot for each pitch and a letter for each note."
