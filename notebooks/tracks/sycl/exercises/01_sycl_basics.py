import math
import numbers
import re
import runpy
from pathlib import Path

import numpy
import torch

from tensortrail import CompileError, open_photo
from tensortrail.cpp.text.source import code_only
from tensortrail.exercises import Exercise, Mistake, Stage, Wrong, executable, same

TRIALS = runpy.run_path(str(Path(__file__).with_name("trials.py")))
SQUARE = "[=](sycl::id<1> i) { data[i] *= data[i]; }"


def in_a_kernel(leaky_relu, x, slope):
    same(leaky_relu(x, slope), torch.where(x > 0, x, x * slope))
    if not re.search(r"parallel_for|single_task", TRIALS["code_of"](leaky_relu)):
        raise Mistake("It queues no kernel. On a GPU, the host cannot read `in`.")


def as_a_tuple(total_range, sizes, group):
    result = total_range(sizes, group)
    if not isinstance(result, tuple) or not all(isinstance(x, numbers.Integral) for x in result):
        raise Mistake(f"It should return a tuple of integers, not {result!r}.")
    return result


def count_what_arrived(square, x):
    result, quarter = square(x), len(x) // 4
    if result[:quarter].all() and not result[quarter:].any():
        raise Mistake("Only the first quarter of the data arrived. What does `memcpy` count?")
    return result


PROGRAM = """#include <sycl/sycl.hpp>
#include "matmul_trial.h"
int main(int, char** argv) { trial::run(argv); }
"""


def portrait_and_mirror():
    """A grey portrait, and a matrix that takes its columns forwards, then backwards and darker."""
    portrait = torch.from_numpy(numpy.array(open_photo().convert("L").resize((60, 70)))) / 255
    return portrait, torch.cat([torch.eye(60), torch.eye(60).flip(0) * torch.linspace(1, 0, 60)], 1)


def prepare(folder, file):
    try:
        program = executable(PROGRAM, [f"-I{TRIALS['PROJECTS'] / 'sycl_exercises'}", str(file)])
    except CompileError as error:
        if "undefined" in error.brief and "matmul(" in error.brief:
            raise Mistake(
                "The file has no function matmul with exactly the parameter types that are given."
            ) from None
        raise
    a, b = portrait_and_mirror()
    a.numpy().tofile(folder / "a.f32")
    b.numpy().tofile(folder / "b.f32")
    return [program, folder, *a.shape, b.shape[1]]


TRIAL = TRIALS["Trial"](prepare)


def uses_local_memory(file):
    code = code_only(file.read_text("utf-8"))
    if not re.search(r"local_accessor|group_local_memory", code):
        raise Mistake("The products are right, but the kernel has no local memory. Add the tiles.")
    if not re.search(r"barrier\s*\(", code):
        raise Mistake("The kernel has no barrier, so its work-items cannot safely share a tile.")


def mirrored_portrait(file):
    from matplotlib import pyplot

    a, b = portrait_and_mirror()
    matrices = {"a": a, "b": b, "your a @ b": TRIAL.made["c"].reshape(len(a), -1)}
    _, axes = pyplot.subplots(1, 3, figsize=(8.5, 2.4), width_ratios=[1, 2, 2])
    greys = pyplot.get_cmap("gray").with_extremes(bad="tab:red")
    for axis, (name, matrix) in zip(axes, matrices.items(), strict=True):
        axis.imshow(matrix, cmap=greys, vmin=0, vmax=1, interpolation="nearest")
        axis.set(title=name, xticks=[], yticks=[])
    return (
        "A portrait, a matrix with two diagonal lines, and your product of them. "
        "It should be the portrait beside its fading mirror image. NaN is drawn in red."
    )


ONE_BLOCK = """
void matmul(sycl::queue& queue, const float* a, const float* b, float* c,
            size_t rows, size_t inner, size_t columns) {
  float* left = sycl::malloc_device<float>((rows + columns) * inner + rows * columns, queue);
  if (!left) throw std::bad_alloc();
  float* right = left + rows * inner;
  float* result = right + inner * columns;
  queue.copy(a, left, rows * inner);
  queue.copy(b, right, inner * columns);
  queue.wait();
  queue.submit([&](sycl::handler& handler) {
    sycl::local_accessor<float, 3> tiles({2, 8, 8}, handler);
    sycl::nd_range<2> grid({(rows + 7) / 8 * 8, (columns + 7) / 8 * 8}, {8, 8});
    handler.parallel_for(grid, [=](sycl::nd_item<2> item) {
      const size_t row = item.get_global_id(0), column = item.get_global_id(1);
      const size_t y = row % 8, x = column % 8;
      const bool inside = row < rows && column < columns;
      float sum = 0;
      for (size_t start = 0; start < inner; start += 8) {
        sycl::group_barrier(item.get_group());
        if (row < rows && start + x < inner) tiles[0][y][x] = left[row * inner + start + x];
        if (start + y < inner && column < columns) {
          tiles[1][y][x] = right[(start + y) * columns + column];
        }
        sycl::group_barrier(item.get_group());
        for (size_t k = 0; inside && k < 8 && start + k < inner; ++k) {
          sum += tiles[0][y][k] * tiles[1][k][x];
        }
      }
      if (inside) result[row * columns + column] = sum;
    });
  }).wait();
  queue.copy(result, c, rows * columns).wait();
  sycl::free(left, queue);
}
"""
SECOND_BARRIER = "sycl::group_barrier(item.get_group());   // nobody"
NOT_A_NUMBER = (
    "The check puts NaN in new device memory, and in the host's a and b once they have been sent. "
    "An element of c that was never written is -999. For another wrong number, check your indices, "
    "and that each round has two barriers."
)

EXERCISES = [
    Exercise(
        name="leaky_relu",
        cpp=True,
        cases=lambda: [
            (torch.tensor([2.0, -4.0, 1.0]), 0.5),
            (torch.tensor([-1.0]), 2.0),
            (torch.randn(1001), 0.1),
        ],
        use=in_a_kernel,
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
            Wrong(
                "queue.wait();\n"
                "for (size_t i = 0; i < n; ++i) out[i] = in[i] > 0 ? in[i] : in[i] * slope;",
                "queues no kernel",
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
    Exercise(
        name="total_range",
        cases=lambda: [
            ((5,), (4,)),
            ((8,), (4,)),
            ((5, 10), (4, 4)),
            ((1, 224, 225), (1, 16, 32)),
            ((0,), (8,)),
            ((7, 12, 2), (3, 6, 10)),
        ],
        use=as_a_tuple,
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
            Wrong({"// side * side": "& -side"}, "is 16; it should be 12"),
        ],
    ),
    Exercise(
        name="matmul",
        cpp=True,
        takes=["file"],
        stages=[
            Stage("Sizes that are multiples of 16", use=TRIAL.passes(0, NOT_A_NUMBER)),
            Stage(
                "Any sizes",
                use=TRIAL.passes(1),
                reminder="A work-item outside a matrix must neither read nor write it, and must "
                "store 0 in its place in the tile.",
            ),
            Stage("Device memory, all freed", use=TRIAL.passes(2)),
            Stage(
                "A busy queue",
                use=TRIAL.passes(3),
                reminder="The queue is out of order. What does each step have to wait for?",
            ),
            Stage(
                "No memory left",
                use=TRIAL.passes(4),
                reminder="Test each pointer. If one is null, free the others, and throw.",
            ),
            Stage("Tiles in local memory", use=uses_local_memory),
        ],
        picture=mirrored_portrait,
        hints=[
            "Start with no tiles. Allocate three blocks, copy `a` and `b`, and run one work-item "
            "for each element of `c`, over a `sycl::range<2>(rows, columns)`, with a loop over "
            "`inner`. Copy the result back, and free the blocks. With the right waits and a test "
            "for null, that passes five stages.",
            "For the tiles, start from `transpose.sycl`. Make two `local_accessor`s, and an "
            "`nd_range` that covers `c`. The loop `for (start = 0; start < inner; start += 16)` "
            "goes inside the kernel, and the sum is declared above it.",
            "In each round, the item at `[y][x]` of its group loads `a[row, start + x]` and "
            "`b[start + y, column]`, or 0 where that is outside the matrix. After a barrier, it "
            "adds `tile_a[y][k] * tile_b[k][x]` to its sum, for the 16 values of `k`.",
            "If one tile is right and several are wrong, look at the end of a round. A quick item "
            "goes on to load the next tile while a slow one is still reading this one.",
        ],
        reasoning="""
            Each element of `a` is needed by a whole row of `c`. Without tiles, each of those
            work-items reads it from device memory. With them, one item reads it for the 16 in
            its row of the group. So the kernel makes a sixteenth of the reads.

            A round has two barriers. The first keeps an item from reading a tile that is not yet
            full. The second keeps it from overwriting a tile that others are still reading.
            Items outside `c` cannot return early: they must reach the barriers, and they load
            elements that other items need. A zero outside a matrix adds nothing to a sum, so the
            inner loop needs no test.

            The two copies may overlap, the kernel waits for both, and the host waits only once.
            A `wait()` after each step is right too, and so is one block for all three matrices.
            The three calls of `sycl::free` are skipped if a step throws. SYCL 02 gives each
            block an owner, which fixes that.

            This is the first step towards a fast matrix product, and not the last. In a real
            program, call a library such as oneMKL, or let torch do it.
        """,
        wrong=[
            Wrong({SECOND_BARRIER: "// nobody"}, "a is 32 x 48"),
            Wrong({"? device_a[": "? a["}, "c[0, 0] is NaN"),
            Wrong({"row < rows && start + x": "start + x"}, "past the end of a block"),
            Wrong({"sycl::free(block, queue);": "(void)block;"}, "did not free 3 of the 3 blocks"),
            Wrong({"{sent_a, sent_b}": "sent_b"}, "The copy of a is late"),
            Wrong({"computed).wait();": "computed);"}, "freed a block while a copy"),
            Wrong({"{ release(); throw": "{ throw"}, "did not free 2 of the 2 blocks"),
            Wrong(
                {
                    "tile_b[y][x] = in_b ? device_b[(start + y) * columns + column] : 0;": (
                        "if (in_b) tile_b[y][x] = device_b[(start + y) * columns + column];"
                    )
                },
                "✗ Any sizes",
            ),
            Wrong({"float sum = 0;": "int sum = 0;"}, "The product is wrong"),
        ],
        also_right=[ONE_BLOCK],
    ),
]
