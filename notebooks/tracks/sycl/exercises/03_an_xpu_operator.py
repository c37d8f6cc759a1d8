import os
import re
import struct
import tempfile
import time
from pathlib import Path

import numpy
import torch

from tensortrail import device, run
from tensortrail.content.exercises.kit import operators, programs
from tensortrail.cpp.text.source import code_only
from tensortrail.exercises import Exercise, Mistake, Stage, refuses, same

HERE = Path(__file__).with_suffix("")
SPIRV_MAGIC = struct.pack("<I", 0x07230203)
OP_CAPABILITY, FLOAT64 = 2 << 16 | 17, 10  # an instruction of two words, and its operand
NO_DOUBLES = (
    "The compiled kernel uses float64, so a GPU without the aspect fp64 cannot run it. Look for "
    "a number with no f, a constant such as M_PI, and a double that the lambda captures. "
    "Converting that inside the kernel is too late."
)


def where():
    return torch.device("cpu") if device().type == "cuda" else device()


def uses_float64(binary):
    """Whether SPIR-V in that file, or in the kernels' library that it links, declares float64."""
    code = Path(binary).read_bytes()
    for library in set(re.findall(rb"\0(/[^\0]*/libkernels\.so)\0", code)):
        code += Path(os.fsdecode(library)).read_bytes()
    if SPIRV_MAGIC not in code:
        raise Mistake("There is no SYCL kernel in it. The device must do the work, not the host.")
    for module in code.split(SPIRV_MAGIC)[1:]:
        place = 16  # the capabilities come first, after four more words of header
        while (words := struct.unpack_from("<2I", module, place))[0] == OP_CAPABILITY:
            if words[1] == FLOAT64:
                return True
            place += 8
    return False


# The first three answers are files, which caller.cpp runs on floats from a file of its own.

MARGIN, BEYOND, UNWRITTEN = 2048, 1e6, -999.0


def caller(file, exercise):
    if '"not attempted"' in file.read_text():
        raise NotImplementedError
    text = "".join(programs.text_of(HERE / f"{name}.cpp", file) for name in ("caller", exercise))
    flag = os.path.relpath(file) if file.suffix == ".sycl" else "-fsycl"
    return programs.compiled(text, [flag], failure="It does not build.")


def results(program, x, count, option=0):
    """The `count` floats that it writes for the matrix `x`. Large numbers lie just after `x`."""
    memory = torch.tensor([[BEYOND], [UNWRITTEN]]).repeat(1, max(x.numel(), count) + MARGIN)
    memory[0, : x.numel()] = x.flatten()
    with tempfile.TemporaryDirectory() as folder:
        memory.numpy().tofile(file := Path(folder, "floats"))
        run(program, where().type, file, *x.shape, memory.shape[1], float(option), timeout=60)
        after = torch.from_numpy(numpy.fromfile(file, numpy.float32)).view(2, -1)
    if (after[1, count:] != UNWRITTEN).any():
        raise Mistake("The kernel wrote past the end of its output.")
    if (after[1, :count] == UNWRITTEN).any():
        raise Mistake("The kernel left some of its output unwritten.")
    return after[1, :count].clone()


def sums(file, size, calls, reversed_order):
    values = torch.arange(1.0, calls * size + 1).view(calls, size) / 4
    program = caller(file, "group_sum")
    got = results(program, values, values.numel(), reversed_order).view(calls, size)
    for call, (totals, right) in enumerate(zip(got, values.sum(1), strict=True), 1):
        if (totals != right).any():
            me = int((totals != right).nonzero()[0])
            raise Mistake(f"In call {call}, item {me} got {totals[me]:g}; the total is {right:g}.")


def with_peaks(n):
    """Rows whose largest elements are the first, the last, and one in the middle."""
    x = torch.rand(3, n)
    x[[0, 1, 2], [0, n - 1, n // 2]] = torch.tensor([2.0, 3.0, 4.0])
    return x


def finds_the_largest(file, x):
    got = results(caller(file, "row_max"), x, len(x))
    if (got == BEYOND).any():
        raise Mistake("The kernel read past the end of x.")
    same(got, x.amax(1), "largest")


def computes_gelu(file, x, gain):
    got = results(caller(file, "gelu"), x[None], len(x), gain)
    same(got, gain * torch.nn.functional.gelu(x), "y", tolerance=1e-5)


def has_no_doubles(binary):
    if uses_float64(binary):
        raise Mistake(NO_DOUBLES)


# The build

OPERATOR = "pooling::mean_pool"
SCHEMA = f"{OPERATOR}(Tensor x, Tensor lengths) -> Tensor"


def mean_pool(*keys):
    op = operators.find(OPERATOR)
    found, wanted = (
        ([(x.name, str(x.type)) for x in schema.arguments], [str(x.type) for x in schema.returns])
        for schema in (op._schema, torch._C.parse_schema(SCHEMA))
    )
    if found != wanted:
        raise Mistake(f"The schema is {op._schema}; it should be {SCHEMA}.")
    for key in keys:
        operators.with_kernel(OPERATOR, key)
    return op


def is_registered(_module):
    mean_pool("XPU", "CPU")


def placed(x, lengths):
    return x.to(where()), torch.tensor(lengths, dtype=torch.int64, device=where())


def finishes_in_time(_module):
    """On a busy machine, a kernel may end before this thread can look. So it looks many times."""
    op, inputs = mean_pool(), placed(torch.rand(64, 128, 1024), [128] * 64)
    results = [(y := op(*inputs), y.clone()) for _ in range(20)]
    time.sleep(0.5)
    if not all(y.view(torch.uint8).equal(at_once.view(torch.uint8)) for y, at_once in results):
        raise Mistake(
            "The result was still changing after the operator had returned. Use the queue from "
            "queue_for, and on the CPU, wait for it."
        )


def two_sentences():
    x = torch.tensor([[[1.0, 10.0], [2.0, 20.0], [6.0, 60.0]], [[4.0, 40.0], [5.0, 50.0], [0, 0]]])
    x[1, 2] = torch.nan
    return placed(x, [3, 2])


def lengths_sizes_and_strides():
    yield two_sentences()
    yield placed(torch.randn(5, 3, 2), [4, 0, 1, -2, 2])
    yield placed(torch.randn(2, 3, 2), [2**32 + 1, 3])
    for sizes in [(1, 1, 1), (2, 300, 5), (3, 9, 1030), (0, 3, 4), (2, 0, 4), (2, 3, 0)]:
        yield placed(torch.randn(sizes), [sizes[1] - n for n in range(sizes[0])])
    x, lengths = placed(torch.randn(4, 4, 6), [1, 4, 3, 2])
    yield from [(x.transpose(0, 1), lengths), (x.mT, lengths), (x[2:, :, ::2], lengths[::2])]


def half_precision():
    for dtype in (torch.float16, torch.bfloat16):
        yield placed(torch.rand(2, 3, 5).to(dtype), [3, 2])
        yield placed((torch.rand(2, 2000, 3) * 100 + 100).to(dtype), [2000, 700])


def pools(_module, x, lengths):
    values, counts = x.cpu().clone(), lengths.cpu().clone()
    y = mean_pool()(x, lengths)
    right = torch.zeros(len(values), values.shape[2])
    for sentence, length in enumerate(counts.clamp(0, values.shape[1]).tolist()):
        if length:
            right[sentence] = values[sentence, :length].float().mean(0)
    tolerance = max(2 * torch.finfo(x.dtype).eps, 1e-5)
    same(y, right.to(x.device, x.dtype), "y", tolerance=tolerance)
    if not y.is_contiguous():
        raise Mistake("The values are right, but y should be contiguous.")
    same(x.cpu(), values, "After the call, x")
    same(lengths.cpu(), counts, "After the call, lengths")


def bad_calls():
    x, lengths = placed(torch.ones(2, 2, 4), [1, 2])
    yield from [(x[..., None], lengths), (x[0], lengths), (x.int(), lengths)]
    if where().type == "cpu":  # a GPU may have no float64 to make it with
        yield x.double(), lengths
    yield from [(x, lengths.int()), (x, lengths[:1]), (x[:1], lengths), (x, lengths[:, None])]
    yield from [(x[:0].int(), lengths[:0]), (x[:0], lengths[:0].int())]


def raises_for_the_call(_module, x, lengths):
    problem = "x must be 3-D float32, float16 or bfloat16, and lengths int64 with sizes [batch]"
    op = mean_pool()
    refuses(lambda: op(x, lengths), problem, cpp=True)


def is_ready_for_a_gpu(module):
    has_no_doubles(module.__file__)
    cell = code_only(Path(module.__file__).with_name("cell.cpp").read_text("utf-8"))
    if not re.search(r"DeviceGuard\s+\w+\s*[({=]|=\s*[\w:]*DeviceGuard\s*[({]", cell):
        raise Mistake(
            "The cell has no device guard. It must be a variable with a name, so that it lasts "
            "until the function returns: c10::DeviceGuard guard(x.device());"
        )
    if not re.search(r"\b(queue_for|getCurrentXPUStream)\s*\(", cell):
        raise Mistake(
            "The cell does not call queue_for. On an XPU, a queue of your own would not wait for "
            "the work that computes x."
        )
    if re.search(r"\.\s*(item\b|cpu\s*\()", cell):
        raise Mistake("It brings a value to the host, which on an XPU waits for the whole queue.")
    # This also catches a missing wait on a machine so busy that the kernel finished first.
    if not re.search(r"is_[cx]pu|k[CX]PU", cell):
        raise Mistake("It waits on every device, or on none. Wait only if (x.is_cpu()).")


def passes_opcheck(_module):
    from torch._subclasses import FakeTensorMode
    from torch.fx.experimental.symbolic_shapes import ShapeEnv, is_concrete_int

    op, inputs = mean_pool("Meta"), placed(torch.randn(3, 5, 4).mT, [4, 1, 2])
    operators.opcheck(op, *inputs)
    x, lengths = inputs
    refuses(lambda: op(x, lengths.to("meta")), "x and lengths must be on the same device", cpp=True)
    with FakeTensorMode(shape_env=ShapeEnv()) as mode:
        y = op(*(mode.from_tensor(each, static_shapes=False) for each in inputs))
    if any(map(is_concrete_int, y.shape)):
        raise Mistake(
            "The fake kernel fixes a size, so torch.compile would compile again for each new one. "
            "In it, use sym_size and sym_sizes in place of size and sizes."
        )


def pooled(_module):
    x, lengths = two_sentences()
    return {"x": x.cpu(), "lengths": lengths.cpu(), "y": mean_pool()(x, lengths).cpu()}


EXERCISES = [
    Exercise(
        name="group_sum",
        cpp=True,
        bug_hunt=True,
        takes=["file"],
        use=sums,
        stages=[
            Stage("in order", lambda: [(8, 1, False), (1, 1, False), (256, 1, False)]),
            Stage(
                "reversed",
                lambda: [(256, 1, True)],
                reminder="An item read a slot before another item had written it.",
            ),
            Stage(
                "twice in a row",
                lambda: [(256, 2, False), (256, 2, True)],
                reminder="One item began the second call, and wrote to its slot, while others "
                "had still to read the first total.",
            ),
        ],
    ),
    Exercise(
        name="row_max",
        cpp=True,
        takes=["file"],
        use=finds_the_largest,
        stages=[
            Stage("a small matrix", lambda: [(torch.tensor([[1.0, 5.0, 2.0], [7.0, 0.0, 3.0]]),)]),
            Stage(
                "negative rows",
                lambda: [(torch.tensor([[-4.0, -2.0], [-3.4e38, -3.3e38]]),)],
                reminder="An item's first value must lose to every element of the row.",
            ),
            Stage(
                "any width",
                lambda: [(with_peaks(257),), (with_peaks(9001),), (torch.randn(300, 1),)],
                reminder="Keep the group's size fixed, and let each item step along the row.",
            ),
        ],
    ),
    Exercise(
        name="gelu",
        cpp=True,
        takes=["file"],
        stages=[
            Stage(
                "the values",
                lambda: [(torch.linspace(-3, 3, 7), 1.5), (torch.randn(1001), -0.3)],
                use=computes_gelu,
            ),
            Stage("no float64", use=lambda file: has_no_doubles(caller(file, "gelu"))),
        ],
    ),
    Exercise(
        name="mean_pool",
        cpp=True,
        takes=["module"],
        seconds=120,  # opcheck imports torch's compiler
        use=pools,
        picture=pooled,
        stages=[
            Stage("Registered", use=is_registered),
            Stage("Done in time", use=finishes_in_time),
            Stage(
                "Values",
                lengths_sizes_and_strides,
                reminder="Read only the first lengths[s] tokens, and no more than there are.",
            ),
            Stage(
                "Half precision",
                half_precision,
                reminder="Keep the sum in a float, and convert only the result.",
            ),
            Stage("Bad inputs", bad_calls, use=raises_for_the_call),
            Stage("Ready for a GPU", use=is_ready_for_a_gpu),
            Stage("opcheck", use=passes_opcheck),
        ],
    ),
]
