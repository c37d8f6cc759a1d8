import collections

import numpy as np

from tensortrail.exercises import Exercise, Mistake, Wrong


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


def list_fusions(answer, nodes):
    found = answer(graph_with(nodes))
    if not isinstance(found, dict):
        raise Mistake(f"The result is of type {type(found).__name__}; it should be a dict.")
    return {"The sorted list of keys": repr(sorted(found))} | {
        f"The value for {name!r}": found[name] for name in found
    }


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
    yield ([],)


def time_by_kind(lines):
    totals = collections.Counter()
    for line in lines:
        if line.startswith("onednn_verbose,primitive,exec,"):
            totals[line.split(",")[4]] += float(line.rpartition(",")[2])
    return totals


def list_times(answer, lines):
    totals = dict(answer(lines))
    return {"The sorted list of kinds": repr(sorted(totals))} | {
        f"The time for {kind!r}": totals[kind] for kind in totals
    }


EXERCISES = [
    Exercise(
        name="fusions",
        cases=lambda: [
            (["Relu _ITEXFusedMatMul BiasAdd Relu"],),
            (["x _Arg", "matmul _ITEXMatMul"],),
            (["a _ITEXFusedConv2D BiasAdd Relu", "b _ITEXFusedConv2D BiasAdd"],),
            (["norm FusedBatchNormV3"],),
            ([],),
        ],
        use=list_fusions,
        reference=fusions,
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
        name="time_by_kind",
        cases=logs,
        use=list_times,
        reference=time_by_kind,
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
        ],
    ),
]
