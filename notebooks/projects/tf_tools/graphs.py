"""Draw GraphDefs side by side, with data flowing downwards."""

import collections
import functools

import matplotlib.pyplot as plt
import tensorflow as tf

from tensortrail import show_plot

INPUTS = {"Placeholder", "_Arg", "Const"}
PLUG_IN = ("_ITEX", "_OneDnn", "OneDnn", "Toy")
# HostConst is the empty layout note that the oneDNN layout pass gives to an ordinary tensor.
HIDDEN = {"Identity", "_Retval", "NoOp", "HostConst"}


def draw_graphs(graphs, devices=False):
    """`graphs` maps titles to GraphDefs. A plug-in's ops are orange, and TensorFlow's blue."""
    layouts = [_Layout(graph, devices) for graph in graphs.values()]
    rows = max(max(layout.row.values()) for layout in layouts) + 1
    size = (3.5 * len(graphs), 0.75 * rows + 0.3)
    _, axes = plt.subplots(1, len(graphs), figsize=size, squeeze=False)
    for axis, title, layout in zip(axes[0], graphs, layouts, strict=True):
        layout.draw(axis)
        axis.set(title=title, xlim=(-1.8, 1.8), ylim=(rows - 0.5, -0.5))
        axis.axis("off")
    told = [f"{title}: {layout.in_words()}." for title, layout in zip(graphs, layouts, strict=True)]
    show_plot(" ".join(told))


class _Layout:
    def __init__(self, graph, devices):
        self.devices = devices
        self.nodes = {node.name: node for node in graph.node}
        shown = sorted(name for name, node in self.nodes.items() if node.op not in HIDDEN)
        self.ops = [name for name in shown if self.nodes[name].op not in INPUTS]

        @functools.cache
        def depth(name):
            return max((depth(source) + 1 for source, _ in self.sources(name)), default=0)

        self.ops.sort(key=depth)
        self.row = {name: max(depth(name), 1) for name in self.ops}
        self.edges = []
        for reader in self.ops:
            for source, is_first in self.sources(reader):
                if source not in self.ops:  # an input is drawn afresh just above each use
                    node, source = self.nodes[source], (source, reader)
                    self.nodes[source], self.row[source] = node, self.row[reader] - 1
                self.edges.append((source, is_first, reader))

    def sources(self, name):
        """The drawn nodes that feed this one, each with whether that is its first output."""
        for text in self.nodes[name].input:
            source, _, output = text.partition(":")
            if source.startswith("^"):
                continue
            if self.nodes[source].op in HIDDEN:
                yield from self.sources(source)
            else:
                yield source, output in ("", "0")

    def label(self, name):
        node = self.nodes[name]
        if node.op in INPUTS:
            return ["const" if node.op == "Const" else node.name]
        lines = [node.op]
        if "fused_ops" in node.attr:
            lines.append(" ".join(f"+ {op.decode()}" for op in node.attr["fused_ops"].list.s))
        if "DstT" in node.attr:
            lines.append(tf.as_dtype(node.attr["DstT"].type).name)
        elif "T" in node.attr and tf.as_dtype(node.attr["T"].type) != tf.float32:
            lines.append(tf.as_dtype(node.attr["T"].type).name)
        if self.devices:
            lines.append(f"on {node.device.split(':')[-2]}")
        return lines

    def in_words(self):
        return ", ".join(" ".join(self.label(name)) for name in self.ops)

    def places(self):
        rows = collections.defaultdict(list)
        for name, row in self.row.items():
            rows[row].append(name)
        for row, names in rows.items():
            ops = [name for name in names if name in self.ops]
            inputs = [name for name in names if name not in ops]
            for i, name in enumerate(ops):
                yield name, ((i - (len(ops) - 1) / 2) * 1.1, row)
            first = 1.55 if ops else -0.55 * (len(inputs) - 1)
            for i, name in enumerate(inputs):
                yield name, (first + i * (0.4 if ops else 1.1), row)

    def draw(self, axis):
        place, boxes = dict(self.places()), {}
        for name, (x, y) in place.items():
            op = self.nodes[name].op
            colour = "white" if op in INPUTS else "wheat" if op.startswith(PLUG_IN) else "lightblue"
            box = {"boxstyle": "round", "facecolor": colour, "edgecolor": "grey"}
            text = "\n".join(self.label(name))
            boxes[name] = axis.text(x, y, text, ha="center", va="center", size=8.5, bbox=box)
        for source, is_first, reader in self.edges:
            skips_a_row = self.row[reader] - self.row[source] > 1
            bend = (1.4 if skips_a_row else 0) if is_first else -0.6
            arrow = {
                "arrowstyle": "->",
                "color": "black" if is_first else "firebrick",
                "linestyle": "-" if is_first else "--",
                "connectionstyle": f"arc3,rad={bend}",
                "patchA": boxes[source].get_bbox_patch(),
                "patchB": boxes[reader].get_bbox_patch(),
            }
            axis.annotate("", place[reader], place[source], arrowprops=arrow)
