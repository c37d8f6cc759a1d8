import math

import torch

from tensortrail.exercises import Exercise, Mistake, Wrong

GATHER = "queue.parallel_for(sycl::range<2>(rows, columns), [=](sycl::id<2> at) {{ {} }});"
SQUARE = "[=](sycl::id<1> i) { data[i] *= data[i]; }"


def matrices():
    yield (torch.arange(6.0).reshape(2, 3).t(),)
    yield (torch.arange(6.0).reshape(2, 3),)
    yield (torch.arange(20.0).reshape(4, 5)[1:, ::2],)
    yield (torch.arange(3.0).expand(2, 3),)


def count_what_arrived(square, x):
    result, quarter = square(x), len(x) // 4
    if result[:quarter].all() and not result[quarter:].any():
        raise Mistake("Only the first quarter of the data arrived. What does `memcpy` count?")
    return result


EXERCISES = [
    Exercise(
        name="leaky_relu",
        cpp=True,
        cases=lambda: [
            (torch.tensor([2.0, -4.0, 1.0]), 0.5),
            (torch.tensor([-1.0]), 2.0),
            (torch.randn(1001), 0.1),
        ],
        reference=lambda x, slope: torch.where(x > 0, x, x * slope),
        reminder="A slot that was never written holds -999. An input read too early is 0.",
        hints=[
            "Start from the lesson's `parallel_for` line: a count, then a lambda with `[=]`.",
            "The body is one assignment to `out[i]`. `condition ? a : b` chooses between two.",
        ],
        reasoning="""
            Each work-item reads one slot and writes one, so no two can interfere, and the order
            in which they run does not matter. The in-order queue starts the kernel after the
            input has arrived. A `for` loop would run on the host, at once, and on a GPU could
            not even read `in`.
        """,
        wrong=[
            Wrong(
                "for (size_t i = 0; i < n; ++i) out[i] = in[i] > 0 ? in[i] : in[i] * slope;",
                "has the value 0 at [0]; it should be 2",
            ),
            Wrong(
                "queue.parallel_for(n, [=](auto i) { if (in[i] < 0) out[i] = in[i] * slope; });",
                "has the value -999 at [0]",
            ),
        ],
    ),
    Exercise(
        name="total_range",
        cases=lambda: [
            ((5,), (4,)),
            ((8,), (4,)),
            ((5, 10), (4, 4)),
            ((1, 224, 225), (1, 16, 32)),
            ((0,), (8,)),
        ],
        reference=lambda sizes, group: tuple(
            math.ceil(size / side) * side for size, side in zip(sizes, group, strict=True)
        ),
        hints=[
            "In each dimension, count the groups that you need, then multiply by a group's size.",
            "`(size + side - 1) // side` divides and rounds up.",
        ],
        reasoning="""
            Adding `side - 1` before dividing rounds up, and leaves an exact multiple alone. The
            result counts work-items. If you come from CUDA, note the difference: a launch there
            takes the number of groups.
        """,
        wrong=[
            Wrong(
                "return tuple((s // g + 1) * g for s, g in zip(sizes, group))",
                "is 12; it should be 8",
            ),
            Wrong(
                "return tuple((s + g - 1) // g for s, g in zip(sizes, group))",
                "is 2; it should be 8",
            ),
        ],
    ),
    Exercise(
        name="gather",
        cpp=True,
        cases=matrices,
        reference=lambda x: x.contiguous(),
        hints=[
            "Each work-item copies one element. Work out its slot in `in`, and its slot in `out`.",
            "A slot is `row * row_stride + column * column_stride`. What are `out`'s strides?",
        ],
        reasoning="""
            Both sides use the formula of lesson 03. The input's strides are given, and a
            contiguous output's are `columns` and 1. The offset is already in the pointer. A
            stride of 0, from `expand`, needs no special case.
        """,
        wrong=[
            Wrong(
                GATHER.format("out[at[0] * columns + at[1]] = in[at[0] * row_stride + at[1]];"),
                "has the value 1 at [0, 1]; it should be 3",
            ),
            Wrong(
                GATHER.format(
                    "out[at[0] * rows + at[1]] = in[at[0] * row_stride + at[1] * column_stride];"
                ),
                "past the end of its output",
            ),
        ],
    ),
    Exercise(
        name="square",
        cpp=True,
        bug_hunt=True,
        cases=lambda: [(torch.tensor([3.0, 2.0, 5.0, 4.0]),), (torch.randn(1000),)],
        reference=lambda x: x * x,
        use=count_what_arrived,
        reminder="The host's buffer starts as zeros, and so does the data until it is `ready`.",
        hints=[
            "Three things must wait: the kernel, the copy, and the host. What does each wait for?",
            "`parallel_for` returns an event. Keep it, and pass it as `memcpy`'s last argument.",
            "The fourth mistake has nothing to do with time. What does `memcpy` count?",
        ],
        reasoning="""
            The kernel waits for `ready`, the copy for the kernel, and the host for the copy. A
            `.wait()` after every step is right too, only slower. And `memcpy` counts bytes, so
            `n` fetched a quarter of the data. `queue.copy(data, host, n)` counts elements, but
            takes its source first.
        """,
        wrong=[
            Wrong(
                f"queue.parallel_for(n, ready, {SQUARE});\n"
                "queue.memcpy(host, data, n * sizeof(float)).wait();",
                "has the value 0 at [0]; it should be 9",
            ),
            Wrong(
                f"queue.memcpy(host, data, n, queue.parallel_for(n, ready, {SQUARE})).wait();",
                "first quarter",
            ),
        ],
    ),
]
