import contextlib
import ctypes
import mmap
import time

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tensortrail.exercises import Exercise, Mistake, Stage, refuses, same, same_settings

from .races import source_of, vector_grown_by_all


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


def sums_columns(column_sums, rows, n, threads, calls):
    if name := vector_grown_by_all(source_of(column_sums)):
        raise Mistake(
            f"Every thread adds an entry to {name}. That is a data race, even in a run that comes "
            "out right. Make a place for each thread before parallel_for."
        )
    x = quarters(rows, n)
    right = x.sum(0)
    # Some cases have too few columns to share, or too few rows, so only one asks for threads.
    sharing = sharing_the_work() if min(rows, n) > 1000 else contextlib.nullcontext()
    with with_threads(threads), sharing:
        if rows < 64:
            return same(column_sums(with_nothing_after(x) if rows else x), right)
        for _ in range(calls):
            if not torch.equal(column_sums(x), right):
                raise Mistake(f"It is right for a few rows, but not with {threads} threads.")


def chances_to_race():
    """A race needs bad luck, and each kind has its best chance in another case."""
    yield from [(3, 4, 4, 1), (0, 2, 4, 1), (1, 1, 1, 1)]
    yield 1_000_001, 8, 4, 200  # long calls, in which even one core changes threads
    yield 1024, 2048, 4, 200
    yield 999, 5, 7, 5
    yield 512, 32768, 8, 30  # wide sums, which take long to hand over
    yield 1024, 8, 16, 20_000  # short calls, whose threads all finish at the same moment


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


def compares(cosine, a, b):
    same(cosine(a, b), torch.cosine_similarity(a, b), tolerance=1e-5)


def bad_pairs():
    a = torch.ones(2, 8)
    yield from [(a, a[:1]), (a, a.view(4, 4)), (a, a.double()), (a.long(), a.long())]
    yield from [(a[0], a[0]), (a.view(2, 4, 2), a.view(2, 4, 2))]
    yield from [(a[:1], a), (a[:, :4], a), (a.double(), a), (a.double(), a.double())]
    yield from [(a, a.view(2, 8, 1)), (a[:0], a), (a[:0].double(), a[:0].double())]
    yield from [(a, a.to("meta")), (a.to("meta"), a), (a[:, :0], a[:, :0])]
    # data_ptr raises for a meta tensor with elements, as it would not for one on a GPU.
    yield from [(a[:0], a[:0].to("meta")), (a[:0].to("meta"), a[:0])]


def raises_for_the_pair(cosine, a, b):
    problem = "these are not two float32 matrices on the CPU, of the same sizes, with columns"
    refuses(lambda: cosine(a, b), problem, cpp=True)


class NewTensors(TorchDispatchMode):
    """Notes the largest tensor that an operator allocates."""

    largest = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **kwargs or {})
        if not op.is_view:
            sizes = (each.numel() for each in tree_leaves(result) if torch.is_tensor(each))
            self.largest = max([self.largest, *sizes])
        return result


def is_fused(cosine):
    a, b = pair(40, 300)
    with NewTensors() as made:
        cosine(a, b)
    if made.largest >= a.numel():
        raise Mistake(
            "It makes a temporary tensor as large as an input. Compute each row's sums in a loop."
        )


def uses_threads(cosine):
    a, b = pair(4001, 512)
    with with_threads(4), sharing_the_work():
        results = [cosine(a, b) for _ in range(100)]
    right = torch.cosine_similarity(a, b)
    if not all(torch.allclose(result, right, atol=1e-5) for result in results):
        raise Mistake(
            "With four threads some rows are wrong. Each call of the lambda must handle the rows "
            "from begin to end, and write to no variable that the threads share."
        )


def some_angles(cosine):
    a = torch.tensor([[1.0, 0.0]]).expand(4, 2).contiguous()
    b = torch.tensor([[5.0, 0.0], [3.0, 4.0], [0.0, 2.0], [-1.0, 0.0]])
    return {"a": a, "b": b, "cosine": cosine(a, b)}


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
        cases=chances_to_race,
        use=sums_columns,
        reminder="Two threads must not write to the same place, or push_back to the same vector.",
        seconds=60,
    ),
    Exercise(
        name="shrink",
        cpp=True,
        cases=shrink_cases,
        reference=lambda x, amount: x.sign() * (x.abs() - amount).clamp(min=0),
    ),
    Exercise(
        name="fused_cosine",
        cpp=True,
        seconds=60,
        stages=[
            Stage("values", lambda: [pair(1, 16), pair(3, 32)], use=compares),
            Stage("any layout", layouts, use=compares),
            Stage("errors", bad_pairs, use=raises_for_the_pair),
            Stage("fused", use=is_fused),
            Stage("threads", use=uses_threads),
        ],
        picture=some_angles,
    ),
]
