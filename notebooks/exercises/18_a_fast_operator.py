import contextlib
import ctypes
import functools
import mmap
import re
import time

import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv, is_concrete_int

from tensortrail.exercises import Exercise, Mistake, Stage, refuses, same, same_settings

from ..kit import operators


def quarters(*sizes):
    """Fractions of either sign, whose sums are exact in any order."""
    return torch.randint(-2, 4, sizes) / 2 + 0.25


def arrays_with_neighbours():
    for n in (8, 32, 3, 19, 0, 1, 1001):
        a, b = quarters(2, n + 64)
        if n != 3:  # even 0 times these is counted
            a[n:] = b[n:] = torch.inf
        yield a[:n], b[:n]


@contextlib.contextmanager
def with_threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with same_settings():
            yield
    finally:
        torch.set_num_threads(before)


@contextlib.contextmanager
def sharing_the_work():
    """Fails unless the other threads do work. Their share does not depend on who else is busy."""
    time.sleep(0.3)  # threads spin for a while after earlier work, and that would count
    everyone, this_one = time.process_time(), time.thread_time()
    yield
    if time.thread_time() - this_one > 0.9 * (time.process_time() - everyone):
        raise Mistake(
            "One thread did all the work. Use at::parallel_for, with a grain that leaves several "
            "pieces, and keep the cell's --flags."
        )


def sums_columns(column_sums, rows, n, threads):
    x = quarters(rows, n)
    right = x.sum(0)
    # A race needs bad luck. The long calls have it even on one core. Some have too few columns to
    # share, or too few rows, so only one case asks for threads.
    sharing = sharing_the_work() if min(rows, n) > 1000 else contextlib.nullcontext()
    with with_threads(threads), sharing:
        if rows < 64:
            return same(column_sums(x), right)
        for _ in range(200 if threads == 4 else 5):
            if not torch.equal(column_sums(x), right):
                raise Mistake(
                    f"It is right for a few rows, but with {threads} threads some sums are wrong. "
                    "Two threads must never add to the same place."
                )


def shrink_cases():
    x = torch.arange(6.0).view(2, 3) - 2.5
    yield x, torch.ones(2, 3)
    yield x, torch.tensor([0.0, 1.0, 2.0])
    yield x.t(), torch.tensor([[2.0], [1.0], [0.0]])
    yield x.double(), torch.ones(2, 1, 1, dtype=torch.float64)
    yield x, torch.tensor([0.25, 1.0, 2.0], dtype=torch.float64)
    yield x.double() / 3, torch.tensor([0.1], dtype=torch.float64)
    yield x.double() / 3, torch.tensor([0.25, 0.5, 0.125])
    yield torch.tensor(-1.5), torch.tensor(0.25)
    yield x[:0], torch.ones(3)


def cosine(key="CPU"):
    return operators.with_kernel("similar::cosine", key)


def pair(rows, n):
    return torch.randn(rows, n), torch.randn(rows, n)


def with_nothing_after(x):
    """A copy that ends where its memory does, so that a read beyond it cannot go unnoticed."""
    pages = mmap.mmap(-1, 2 * mmap.PAGESIZE)
    copy = torch.frombuffer(pages, dtype=x.dtype, count=x.numel(), offset=mmap.PAGESIZE - x.nbytes)
    ctypes.CDLL(None).mprotect(ctypes.c_void_p(copy.data_ptr() + x.nbytes), mmap.PAGESIZE, 0)
    return copy.view(x.shape).copy_(x)


def layouts():
    yield from (pair(2, n) for n in (1, 3, 19, 131))
    yield torch.randn(16, 3).t(), torch.randn(3, 16)
    yield torch.randn(3, 16), torch.randn(3, 32)[:, ::2]
    yield torch.randn(16).expand(3, 16), torch.randn(4, 16)[1:]
    yield torch.randn(2, 5) / 1000, torch.randn(2, 5) / 1000
    yield pair(0, 8)
    yield tuple(map(with_nothing_after, pair(3, 19)))


def compares(_module, a, b):
    same(cosine()(a, b), torch.cosine_similarity(a, b), tolerance=1e-5)


def bad_pairs():
    a = torch.ones(2, 8)
    yield from [(a, a[:1]), (a, a.view(4, 4)), (a, a.double()), (a.long(), a.long())]
    yield from [(a[0], a[0]), (a.view(2, 4, 2), a.view(2, 4, 2))]
    yield from [(a[:1], a), (a[:, :4], a), (a.double(), a), (a.double(), a.double())]
    yield from [(a, a.view(2, 8, 1)), (a[:0], a), (a[:0].double(), a[:0].double())]


def refuses_the_pair(_module, a, b):
    op = cosine()
    refuses(lambda: op(a, b), "these are not two float32 matrices of the same sizes", cpp=True)


def uses_threads(_module):
    op, (a, b) = cosine(), pair(4001, 512)
    with with_threads(4), sharing_the_work():
        results = [op(a, b) for _ in range(100)]
    right = torch.cosine_similarity(a, b)
    if not all(torch.allclose(result, right, atol=1e-5) for result in results):
        raise Mistake(
            "With four threads some rows are wrong. Each call of the lambda must handle the rows "
            "from begin to end, and write to no variable that the threads share."
        )


def same_gradients(function, a, b):
    leaves = a.clone().requires_grad_(), b.clone().requires_grad_()
    g = torch.arange(1.0, len(a) + 1)
    got = torch.autograd.grad(function(*leaves), leaves, g)
    right = torch.autograd.grad(torch.cosine_similarity(*leaves), leaves, g)
    for name, ours, theirs in zip("ab", got, right, strict=True):
        same(ours, theirs, f"The gradient of {name}", tolerance=1e-4)


def differentiates(_module, a, b):
    same_gradients(cosine("Autograd"), a, b)


def compiles(_module):
    op, (a, b) = cosine("Meta"), pair(3, 5)
    with torch.inference_mode():  # so that the fake is judged apart from the Function
        fake = op(a.to("meta"), b.to("meta"))
        same(fake, torch.empty(3, device="meta"), "For 3 rows of 5, the fake's result")
        for mixed in ((a, b.to("meta")), (a.to("meta"), b)):
            refuses(functools.partial(op, *mixed), "only one of the two is on meta", cpp=True)
    try:
        same_gradients(torch.compile(op, fullgraph=True, backend="aot_eager"), a, b)
    except RuntimeError as error:
        if not re.search("data pointer|is not allocated yet", str(error)):
            raise
        raise Mistake(
            "Under torch.compile, a kernel asked a fake tensor for its data. The Function must "
            "call the operator through the dispatcher."
        ) from None
    with FakeTensorMode(shape_env=ShapeEnv()) as mode:
        fakes = [mode.from_tensor(each, static_shapes=False) for each in (a, b)]
        if is_concrete_int(op(*fakes).shape[0]):
            raise Mistake("The fake fixes the number of rows. Use sym_size(0), and not size(0).")


def some_angles(_module):
    a = torch.tensor([[1.0, 0.0]]).expand(4, 2).contiguous()
    b = torch.tensor([[5.0, 0.0], [3.0, 4.0], [0.0, 2.0], [-1.0, 0.0]])
    return {"a": a, "b": b, "cosine": cosine()(a, b)}


ENDLESS = (
    "If a crash began with your Autograd kernel, it calls itself for ever, and needs the guard."
)

EXERCISES = [
    Exercise(
        name="dot",
        cpp=True,
        cases=arrays_with_neighbours,
        reference=lambda a, b: a.dot(b).item(),
    ),
    Exercise(
        name="column_sums",
        cpp=True,
        bug_hunt=True,
        cases=lambda: [
            (3, 4, 4),
            (0, 2, 4),
            (1, 1, 1),
            (1_000_001, 8, 4),
            (1024, 2048, 4),
            (999, 5, 7),
        ],
        use=sums_columns,
        seconds=60,
    ),
    Exercise(
        name="shrink",
        cpp=True,
        cases=shrink_cases,
        reference=lambda x, amount: x.sign() * (x.abs() - amount).clamp(min=0),
    ),
    Exercise(
        name="cosine",
        cpp=True,
        takes=["module"],
        seconds=60,
        stages=[
            Stage("values", lambda: [pair(1, 16), pair(3, 32)], use=compares, reminder=ENDLESS),
            Stage("any layout", layouts, use=compares),
            Stage("refusals", bad_pairs, use=refuses_the_pair),
            Stage("threads", use=uses_threads),
            Stage("gradient", lambda: [pair(1, 3), pair(3, 5)], use=differentiates),
            Stage("compiled", use=compiles),
        ],
        picture=some_angles,
    ),
]
