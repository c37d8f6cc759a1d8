"""Lesson 24's figures."""

from collections.abc import Sequence

import torch
from matplotlib import pyplot, ticker

from tensortrail import Diagram, show_plot


def draw_model() -> None:
    diagram = Diagram(
        "One token's way through the model. The coloured parts are yours to write",
        "An id picks a row of the embedding table. In each of 30 layers, the row is normalised and "
        "made into a query, a key and a value. The query and key are rotated, the key and value "
        "join the cache, and attention adds to the row. Then a gated MLP adds to it. A last matrix "
        "gives 49,152 scores, sampling picks an id, and the generation loop sends that back in.",
        gap=(50, 40),
    )
    diagram.box("table", 0, 0, "Embedding table\none row of 576")
    diagram.box("project", 1, 0, "Norm, 3 matrices\nquery, key, value")
    diagram.box("rotate", 2, 0, "Rotate\nby the position", "blue")
    diagram.box("cache", 3, 0, "Cache\nof earlier tokens", "purple")
    diagram.box("attend", (2, 3), 1, "Attention\nmixes the values, and adds to the row", "green")
    diagram.box("mlp", 1, 1, "Norm, gated MLP\nadds to the row", "yellow")
    diagram.box("scores", 1, 2, "Norm, last matrix\n49,152 scores")
    diagram.box("sample", 0, 2, "Sample\none id", "red")
    diagram.box("loop", 0, 1, "Generation loop\nthe build", "red")
    diagram.arrow("table", "project")
    diagram.arrow("project", "rotate")
    diagram.arrow("rotate", "cache", "key")
    diagram.arrow("rotate", "attend", "query")
    diagram.arrow("cache", "attend", "the past")
    diagram.arrow("attend", "mlp")
    diagram.arrow("mlp", "scores")
    diagram.arrow("scores", "sample")
    diagram.arrow("sample", "loop")
    diagram.arrow("loop", "table", "id")
    diagram.frame("A layer, 30 times", "project", "attend")
    diagram.show()


def draw_chances(words: Sequence[str], chances: dict[str, torch.Tensor]) -> None:
    """A bar for each word, in a panel for each set of its probabilities."""
    size = (3.2 + 1.7 * len(chances), 2.3)
    _, [axes] = pyplot.subplots(
        1, len(chances), figsize=size, sharex=True, sharey=True, squeeze=False, layout="tight"
    )
    described = []
    for axis, (title, row) in zip(axes, chances.items(), strict=True):
        shares = [round(share, 2) for share in row.tolist()]
        bars = axis.barh([repr(word) for word in words], shares)
        axis.bar_label(bars, fmt="{:.0%}", padding=2)
        axis.set(title=title, xlim=(0, 1.15), xlabel="probability")
        axis.xaxis.set_major_formatter(ticker.PercentFormatter(1))
        listed = (f"{word!r} {share:.0%}" for word, share in zip(words, shares, strict=True))
        described.append(f"{title}: {', '.join(listed)}.")
    axes[0].invert_yaxis()
    show_plot("\n".join(described))


def draw_heads(words: Sequence[str], weights: torch.Tensor, heads: Sequence[int]) -> None:
    figure, axes = pyplot.subplots(
        1, len(heads), figsize=(8, 2.9), sharey=True, layout="constrained"
    )
    described = []
    for axis, head in zip(axes, heads, strict=True):
        later = torch.ones_like(weights[head]).triu(1).bool()
        shown = weights[head].round(decimals=2).masked_fill(later, torch.nan)
        image = axis.imshow(shown, vmin=0, vmax=1, cmap=pyplot.cm.Blues.with_extremes(bad="0.75"))
        axis.set_xticks(range(len(words)), words)
        axis.set_yticks(range(len(words)), words)
        axis.set(title=f"head {head}", xlabel="key")
        described.append(f"{words[int(weights[head, -1].argmax())]!r} in head {head}")
    axes[0].set_ylabel("query")
    figure.colorbar(image, ax=axes, label="attention weight")
    show_plot(
        "Each head's weights fill a lower triangle, and the rest is grey. "
        f"The last token takes most from {', '.join(described)}."
    )
