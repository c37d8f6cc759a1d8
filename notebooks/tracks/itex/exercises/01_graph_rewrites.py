import collections
import functools
import runpy

import numpy as np

from tensortrail.exercises import Exercise, Mistake, Stage, Wrong, same
from tensortrail.system import folders


def rewritten(function, *arrays):
    """The function's result, and the graph that gave it."""
    import tensorflow as tf
    from tensorflow.python.eager import context

    inputs = [tf.constant(array) for array in arrays]
    traced = tf.function(function, autograph=False).get_concrete_function(*inputs)
    with context.collect_graphs():  # takes away whatever a failed run left behind
        pass
    with context.collect_graphs(optimized=True) as graphs:
        result = traced(*inputs)
    return result, graphs[-1]


def graph_with(nodes):
    import tensorflow as tf

    graph = tf.compat.v1.GraphDef()
    for text in nodes:
        name, op, *fused = text.split()
        node = graph.node.add(name=name, op=op)
        if fused:
            node.attr["fused_ops"].list.s.extend(each.encode() for each in fused)
    return graph


def fusions(graph):
    attrs = {node.name: node.attr.get("fused_ops") for node in graph.node}
    return {name: [op.decode() for op in attr.list.s] for name, attr in attrs.items() if attr}


def same_entries(got, want, keys, value):
    if not isinstance(got, dict):
        raise Mistake(f"The result is of type {type(got).__name__}; it should be a dict.")
    same(repr(sorted(got)), repr(sorted(want)), f"The sorted list of {keys}")
    for key in want:
        same(got[key], want[key], f"The {value} for {key!r}")


def list_fusions(answer, nodes):
    graph, before = graph_with(nodes), graph_with(nodes)
    same_entries(answer(graph), fusions(before), "keys", "value")
    if graph != before:
        raise Mistake("It changed the graph. Indexing `attr` adds a key that is missing.")


def layers():
    random = np.random.default_rng(0)
    for rows, inner, columns, scale in [(2, 4, 3, 0.5), (1, 3, 5, 3.0), (3, 2, 2, -2.0)]:
        shapes = [(rows, inner), (inner, columns), (columns,)]
        yield *(random.normal(size=shape).astype("f") for shape in shapes), scale


def scaled_layer(x, w, b, scale):
    import tensorflow as tf

    return tf.nn.relu((x * scale) @ w + b)


def run_layer(answer, x, w, b, scale):
    result, graph = rewritten(lambda x, w, b: answer(x, w, b, scale), x, w, b)
    fused = [op for ops in fusions(graph).values() for op in ops]
    return {"The result": result.numpy(), "What ITEX fused into the MatMul": " + ".join(fused)}


def to_blocked(image, block):
    channels, height, width = image.shape
    padded = np.pad(image, [(0, -channels % block), (0, 0), (0, 0)])
    blocks = padded.reshape(len(padded) // block, block, height, width)
    return blocks.transpose(0, 2, 3, 1).ravel()


def images():
    for shape, block in [((2, 1, 2), 2), ((4, 2, 3), 2), ((3, 1, 2), 2), ((3, 2, 2), 8)]:
        yield np.arange(1, np.prod(shape) + 1, dtype="f").reshape(shape), block
    yield np.arange(24, dtype="f").reshape(2, 3, 4).transpose(2, 0, 1), 4
    yield np.full((1, 1, 1), 0.5, "f"), 1
    yield np.arange(14, dtype="f").reshape(7, 2, 1) / -4, 3
    yield np.zeros((0, 2, 2), "f"), 8


HEADER = [
    "onednn_verbose,info,cpu,isa:Intel AVX2",
    "onednn_verbose,primitive,info,template:operation,engine,primitive,problem_desc,exec_time",
]


def log_line(stage, kind, details, milliseconds):
    return f"onednn_verbose,primitive,{stage},cpu,{kind},jit:uni,undef,{details},{milliseconds}"


def logs():
    reorder = log_line("exec", "reorder", "src_f32 dst_f32,,,1x16x8x8", 0.25)
    convolution = log_line("exec", "convolution", "src_f32,attr-post-ops:eltwise_relu,,mb1", 2)
    creation = log_line("create:cache_miss", "convolution", "src_f32,,,mb1", 30)
    yield ([reorder],)
    yield ([reorder, convolution, reorder],)
    yield ([*HEADER, reorder, "", "epoch 1, loss 0.3"],)
    yield ([creation, convolution],)
    yield (["step,3,of,exec,main,12", "onednn_verbose,primitive", reorder],)
    yield ([],)


def time_by_kind(lines):
    totals = collections.Counter()
    for line in lines:
        if line.startswith("onednn_verbose,primitive,exec,"):
            totals[line.split(",")[4]] += float(line.rpartition(",")[2])
    return totals


def list_times(answer, lines):
    wanted = time_by_kind(lines)
    same_entries(answer(lines), wanted, "kinds", "time")


PLUMBING = {"_Arg", "_Retval", "Const", "Identity", "NoOp", "ReadVariableOp"}


@functools.cache
def denoiser_tools():
    return runpy.run_path(str(folders.notebooks() / "projects" / "tf_tools" / "denoiser.py"))


def weights_named(kind):
    weights = denoiser_tools()["trained_weights"]()
    if kind == "trained":
        return weights
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.1, array.shape) for name, array in weights.items()}
    weights["variance"] = weights["variance"] ** 2  # small enough for the 0.001 to matter
    return {name: np.float32(array) for name, array in weights.items()}


def denoised(image, w):
    """The lesson's model, in NumPy."""

    def conv(x, k):
        padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
        return np.tensordot(windows, k, [(4, 5, 3), (0, 1, 2)])

    h = np.maximum(conv(image, w["k1"]) + w["b1"], 0)
    h = (conv(h, w["k2"]) - w["mean"]) / np.sqrt(w["variance"] + 0.001)
    h = conv(np.maximum(h * w["gamma"] + w["beta"], 0), w["k3"]) + w["b3"]
    return image - (conv(np.maximum(h, 0.1 * h), w["k4"]) + w["b4"])


def run_denoiser(load, weights, image):
    denoise = load(weights)
    if not callable(denoise):
        raise Mistake("It should return a function, which takes the image.")
    return rewritten(lambda image: denoise(image), image)


def same_results(load, weights, image_sizes):
    import tensorflow as tf

    given, original = weights_named(weights), weights_named(weights)
    image = np.random.default_rng(1).random(image_sizes, "f")
    result, _ = run_denoiser(load, given, passed := tf.constant(image.copy()))
    same(np.asarray(result), denoised(image, original), "The result", 1e-4)
    if not np.array_equal(passed, image):
        raise Mistake(
            "The call overwrote the image that it was given. That is ITEX's bug with an argument "
            "in a fused addition, so keep the image out of the fusion."
        )
    if any(not np.array_equal(given.get(name), original.get(name)) for name in given | original):
        raise Mistake("It changed the weights that it was given, so a second load would be wrong.")


def nodes_that_run(load):
    """Each comes after those that it reads."""
    _, graph = run_denoiser(load, weights_named("trained"), np.ones((1, 6, 5, 1), "f"))
    nodes = {node.name: node for node in graph.node}

    @functools.cache
    def depth(name):
        sources = (text.lstrip("^").partition(":")[0] for text in nodes[name].input)
        return max((depth(source) + 1 for source in sources), default=0)

    ordered = [nodes[name] for name in sorted(nodes, key=depth)]
    return [node for node in ordered if node.op not in PLUMBING]


def fused_layer(number, count, wanted):
    """A stage that wants `count` ops fused into that convolution."""

    def use(load):
        layers = [node for node in nodes_that_run(load) if "Conv2D" in node.op]
        if len(layers) != 4:
            raise Mistake(f"The graph has {len(layers)} convolutions; it should have 4.")
        attr = layers[number - 1].attr.get("fused_ops")
        fused = [op.decode() for op in attr.list.s] if attr else []
        if len(fused) < count:
            raise Mistake(
                f"ITEX fused {' + '.join(fused) or 'nothing'} into convolution {number}. "
                f"It should fuse {wanted}."
            )

    return Stage(f"Layer {number} is fused", use=use)


def nothing_else_runs(load):
    ops = [node.op for node in nodes_that_run(load)]
    if ops[-1] in ("Sub", "AddV2"):  # the step that uses the image
        ops.pop()
    if others := sorted({op for op in ops if "Conv2D" not in op}):
        raise Mistake(f"These ops also run on each call: {', '.join(others)}.")


def faces(load):
    from matplotlib import pyplot

    noisy = denoiser_tools()["noisy_face"]()
    yours, _ = run_denoiser(load, weights_named("trained"), noisy.copy())
    ops = [node.op for node in nodes_that_run(load)]
    images = {"noisy": noisy, "the original model": denoised(noisy, weights_named("trained"))}
    images[f"yours, in {len(ops)} ops"] = np.asarray(yours)
    _, axes = pyplot.subplots(1, 3, figsize=(7, 2.6))
    for axis, (title, image) in zip(axes, images.items(), strict=True):
        axis.imshow(image[0, :, :, 0], cmap="gray", vmin=0, vmax=1)
        axis.set(title=title, xticks=[], yticks=[])
    return f"A noisy face, the original model's result, and yours, which runs {', '.join(ops)}."


AS_A_TABLE = """
w = weights
scale = w["gamma"] / np.sqrt(w["variance"] + 0.001)
layers = [
    (w["k1"], w["b1"], tf.nn.relu),
    (w["k2"] * scale, w["beta"] - w["mean"] * scale, tf.nn.relu),
    (w["k3"], w["b3"], lambda h: tf.nn.leaky_relu(h, 0.1)),
    (w["k4"], w["b4"], lambda h: h),
]
layers = [(tf.Variable(k), tf.Variable(b), activation) for k, b, activation in layers]

def denoise(image):
    h = image
    for k, b, activation in layers:
        h = activation(tf.nn.bias_add(conv(h, k), b))
    return image - h

return denoise
"""

EXERCISES = [
    Exercise(
        name="fusions",
        cases=lambda: [
            (["Relu _ITEXFusedMatMul BiasAdd Relu"],),
            (["x _Arg", "matmul _ITEXMatMul"],),
            (["a _ITEXFusedConv2D BiasAdd Relu", "b _ITEXFusedConv2D BiasAdd"],),
            (["norm FusedBatchNormV3"],),
            (["dense _FusedMatMul BiasAdd", "padded _ITEXPadWithFusedConv2D BiasAdd Relu"],),
            ([],),
        ],
        use=list_fusions,
        hints=[
            'Loop over `graph.node`, and keep those with `"fused_ops" in node.attr`.',
            'The names are bytes, in `node.attr["fused_ops"].list.s`. `decode()` each one.',
        ],
        reasoning="""
            The attribute is the evidence, and the op's name is not: `_ITEXMatMul` absorbed
            nothing, and `FusedBatchNormV3` is an ordinary op. Test with `in`, because indexing a
            protobuf map adds the missing key and raises nothing.
        """,
        wrong=[
            Wrong(
                """
                return {
                    node.name: [op.decode() for op in node.attr["fused_ops"].list.s]
                    for node in graph.node
                    if node.op.startswith("_ITEX")
                }
                """,
                "['matmul']\"; it should be '[]'",
            ),
            Wrong(
                """
                fused = [node for node in graph.node if "fused_ops" in node.attr]
                return {node.name: list(node.attr["fused_ops"].list.s) for node in fused}
                """,
                "is b'BiasAdd'; it should be 'BiasAdd'",
            ),
            Wrong(
                {'if "fused_ops" in node.attr': 'if node.attr["fused_ops"].list.s'},
                "It changed the graph",
            ),
            Wrong({'"fused_ops" in node.attr': 'node.op.startswith("_ITEXFused")'}, "dense"),
        ],
    ),
    Exercise(
        name="scaled_layer",
        bug_hunt=True,
        cases=layers,
        use=run_layer,
        reference=scaled_layer,
        tolerance=1e-4,
        hints=[
            "The pattern is MatMul, bias, ReLU, with nothing in between. Where else could the "
            "multiplication go?",
            "`(x @ w) * scale` equals `x @ (w * scale)`.",
        ],
        reasoning="""
            A remapper matches patterns and does no algebra, so you do it. Scale `w` or `x`
            before the product. With `w`, you can do it once, when you load the weights. Moving
            the scale to the end also fuses, but scales the bias too.
        """,
        wrong=[
            Wrong("return tf.nn.relu(x @ w + b) * scale", "The result has the value"),
            Wrong(
                "return tf.maximum(x @ (w * scale) + b, 0.0)",
                "is 'BiasAdd'; it should be 'BiasAdd + Relu'",
            ),
            Wrong("return tf.nn.relu(tf.nn.bias_add(scale * (x @ w), b))", "MatMul is ''"),
        ],
    ),
    Exercise(
        name="time_by_kind",
        cases=logs,
        use=list_times,
        hints=[
            "Split each line at its commas. The kind is field 4, counting from 0, and the time "
            "is the last.",
            'Keep a line only if it starts with `"onednn_verbose,primitive,exec,"`.',
        ],
        reasoning="""
            This is the first thing to do with a real log, which has thousands of lines. If
            `reorder` is a large share, the model keeps going in and out of oneDNN's layout: look
            for the ops between the reorders. Creating a primitive is slow but should happen
            once, so it is counted apart.
        """,
        wrong=[
            Wrong(
                """
                rows = [line.split(",") for line in lines if ",exec," in line]
                return {row[4]: float(row[-1]) for row in rows}
                """,
                "is 0.25; it should be 0.5",
            ),
            Wrong(
                """
                totals = {}
                for row in [line.split(",") for line in lines if ",cpu," in line]:
                    if row[1] == "primitive":
                        totals[row[4]] = totals.get(row[4], 0) + float(row[-1])
                return totals
                """,
                "is 32.0; it should be 2.0",
            ),
            Wrong(
                {'fields[:3] == ["onednn_verbose", "primitive", "exec"]': '",exec," in line'},
                "main",
            ),
        ],
    ),
    Exercise(
        name="to_blocked",
        cpp=True,
        cases=images,
        use=lambda answer, image, block: np.array(answer(image, block), "f"),
        reference=to_blocked,
        hints=[
            "Think of the result as having sizes [blocks, height, width, block]. Channel `c` is "
            "in block `c / block`, at place `c % block`.",
            "Round the number of blocks up: `(channels + block - 1) / block`. A new "
            "`std::vector<float>(n)` is all zeros, so the padding needs no code.",
        ],
        reasoning="""
            The channel index is split in two, and each part has a stride of its own. One stride
            for each dimension, as in lesson 03, cannot say that, which is why a blocked tensor
            needs a note to travel with it. The padding lets a kernel always load a whole vector
            register, with no special case for the last channels.
        """,
        wrong=[
            Wrong(
                """
                std::vector<float> out;
                for (int h = 0; h < height; ++h)
                  for (int w = 0; w < width; ++w)
                    for (int c = 0; c < channels; ++c) out.push_back(image.at(c, h, w));
                return out;
                """,
                "has the value 13 at [2]; it should be 2",
            ),
            Wrong(
                """
                std::vector<float> out;
                for (int first = 0; first < channels; first += block)
                  for (int h = 0; h < height; ++h)
                    for (int w = 0; w < width; ++w)
                      for (int c = first; c < first + block && c < channels; ++c)
                        out.push_back(image.at(c, h, w));
                return out;
                """,
                "has sizes [6]; it should have [8]",
            ),
        ],
    ),
    Exercise(
        name="load_fused",
        stages=[
            Stage(
                "The same results",
                lambda: [
                    ("trained", (1, 3, 4, 1)),
                    ("trained", (2, 9, 7, 1)),
                    ("random", (1, 5, 5, 1)),
                ],
                use=same_results,
            ),
            fused_layer(1, 2, "a bias and the activation"),
            fused_layer(2, 2, "a bias and the activation"),
            fused_layer(3, 2, "a bias and the activation"),
            fused_layer(4, 1, "its bias"),
            Stage(
                "Nothing else runs",
                use=nothing_else_runs,
                reminder="Do the arithmetic on the weights once, outside the inner function.",
            ),
        ],
        picture=faces,
        hints=[
            "Copy `load`, rename it, and check: the first stage passes. Then take one layer at a "
            "time. In `print_ops(optimised(load_fused(weights), noisy))`, find the op that reads "
            "that layer's convolution, and compare it with the table of patterns.",
            "Layers 1 and 3 each spell out an activation that TensorFlow has an op for. In layer "
            "3, count how many ops read the sum.",
            "Layer 2 is `relu(conv(h, k2) * scale + shift)`, with a `scale` and a `shift` for each "
            "channel. Work those out with NumPy. Then `conv(h, k2) * scale` is `conv(h, k2 * "
            "scale)`, because the output channel is the last dimension of both.",
            "In layer 4, the image comes between the convolution and its bias. `image - c - b` is "
            "`image - (c + b)`.",
        ],
        reasoning="""
            Each layer failed in its own way. Layer 1 had an op that no pattern lists. Layer 2
            had a batch normalisation between the convolution and the ReLU. In layer 3, three ops
            read the sum, so it had to exist as a tensor. In layer 4, a subtraction came between
            the convolution and its bias.

            The design is to split the work by when it can be done. All that depends on the
            weights alone happens once, in NumPy, in `load_fused`. What is left for each call is
            four chains that the remapper knows. The new weights go in a new dict, so the caller's
            can be loaded again, or trained further.

            With negated weights, the last step becomes an addition, which ITEX can fuse too. But
            that kernel would overwrite the caller's image, so five ops are better than four.

            Folding a batch normalisation into the weights is right only for inference, where the
            mean and the variance are fixed. It also changes the order of rounding, so compare
            results with a tolerance.

            It is also right to keep the layers in a list, to use `bias_add` in all of them, or
            to keep the weights in variables.
        """,
        wrong=[
            Wrong(
                {"tf.nn.leaky_relu(h, alpha=0.1)": "tf.where(h > 0, h, 0.1 * h)"},
                "ITEX fused BiasAdd into convolution 3",
            ),
            Wrong({"(h, alpha=0.1)": "(h)"}, "The result has the value"),
            Wrong({" + 0.001": ""}, "The result has the value"),
            Wrong({'weights["mean"] * scale': 'weights["mean"]'}, "The result has the value"),
            Wrong(
                {'conv(h, w["k4"]) + w["b4"]': 'conv(h, w["k4"])', "- noise": '- noise - w["b4"]'},
                "ITEX fused nothing into convolution 4",
            ),
            Wrong(
                {
                    'conv(h, w["k4"]) + w["b4"]': (
                        'tf.nn.bias_add(conv(h, -weights["k4"]), -weights["b4"])'
                    ),
                    "image - noise": "image + noise",
                },
                "The call overwrote the image",
            ),
            Wrong(
                {'weights["k2"] * scale': 'weights["k2"]', 'w["k2"])': 'w["k2"] * scale)'},
                "These ops also run on each call: Mul",
            ),
            Wrong(
                {"folded = weights | {": "folded = weights\n    folded |= {"},
                "It changed the weights that it was given",
            ),
            Wrong(
                {"    folded = weights": '    weights["scale"] = scale\n    folded = weights'},
                "It changed the weights that it was given",
            ),
        ],
        also_right=[AS_A_TABLE],
    ),
]
