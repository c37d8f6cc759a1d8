import contextlib
import functools
import runpy
import sys
import traceback

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tensortrail.exercises import Exercise, Mistake, Stage, refuses, same

SOFTCAP = "softcap(Tensor x, Scalar cap=30, *, ScalarType? dtype=None) -> Tensor"
EMA = "ema(Tensor x, Scalar decay=0.9) -> Tensor"
TYPES = {"number": "Scalar", "Optional[number]": "Scalar?", "Optional[ScalarType]": "ScalarType?"}


def is_defined(name):
    space, short = name.split("::")
    return hasattr(getattr(torch.ops, space), short)


def operator(name):
    space, short = name.split("::")
    if not is_defined(name):
        raise Mistake(
            f"There is no operator {name}. It needs a schema named {short}, "
            f"in TORCH_LIBRARY({space}, lib)."
        )
    return getattr(getattr(torch.ops, space), short).default


def has_kernel(name, key):
    return torch._C._dispatch_has_kernel_for_dispatch_key(name, key)


def with_kernel(name, key):
    op, space = operator(name), name.partition("::")[0]
    how = {
        "CPU": f"lib.impl, in TORCH_LIBRARY_IMPL({space}, CPU, lib)",
        "Meta": "torch.library.register_fake",
        "Autograd": "torch.library.register_autograd",
    }
    if not has_kernel(name, key):
        raise Mistake(f"The {key} entry of {name} is empty. Fill it with {how[key]}.")
    return op


def same_schema(space, text):
    want = torch._C.parse_schema(f"{space}::{text}")
    got = operator(want.name)._schema
    names, wanted = ([argument.name for argument in x.arguments] for x in (got, want))
    if names != wanted:
        raise Mistake(f"The arguments are named {names}; they should be {wanted}.")

    def facts(argument):
        kind, default = str(argument.real_type), argument.default_value
        if isinstance(default, float) and default.is_integer():
            default = int(default)
        yield f"the type {TYPES.get(kind, kind)}"
        yield f"the default {default}" if argument.has_default_value() else "no default"
        yield "its place after a *" if argument.kwarg_only else "no * before it"
        yield "an alias mark, such as (a!)" if argument.alias_info else "no alias mark"

    for mine, theirs in zip(got.arguments, want.arguments, strict=True):
        for found, right in zip(facts(mine), facts(theirs), strict=True):
            if found != right:
                raise Mistake(f"In the schema, {mine.name} has {found}; it should have {right}.")
    if not str(got).endswith("-> Tensor"):
        raise Mistake(f"The schema is {got}. It should end with -> Tensor.")


def same_new_tensor(got, want):
    same(got, want, tolerance=1e-12 if want.dtype == torch.float64 else None)
    if not got.is_contiguous():
        raise Mistake(f"The result has strides {list(got.stride())}; it should be contiguous.")


def same_fake(got, x, dtype=None):
    if not isinstance(got, torch.Tensor):
        raise Mistake(f"The fake returns {got!r}; it should return a tensor.")
    want = x.new_empty(x.shape, dtype=dtype)
    for label, fact in [
        ("sizes", lambda t: list(t.shape)),
        ("dtype", lambda t: t.dtype),
        ("device", lambda t: t.device),
        ("strides", lambda t: list(t.stride())),
    ]:
        if fact(got) != fact(want):
            raise Mistake(
                f"The fake's result has {label} {fact(got)}, "
                f"but a real kernel's would have {fact(want)}."
            )
    if got is x:
        raise Mistake("The fake returns x itself, but the real kernel returns a new tensor.")


def same_gradient(op, reference, x, *args, **kwargs):
    """The incoming gradient is not all ones, which would hide a formula that ignores it."""
    leaves = x.clone().requires_grad_(), x.clone().requires_grad_()
    for function, leaf in zip((op, reference), leaves, strict=True):
        try:
            y = function(leaf, *args, **kwargs)
        except TypeError as error:
            if "keyword_only_inputs" not in str(error):
                raise
            raise Mistake(
                f"It raised TypeError: {error}\nThe setup function takes "
                "(ctx, inputs, keyword_only_inputs, output) if the schema has a *, "
                "and (ctx, inputs, output) if it has none."
            ) from None
        function(leaf, args[0] / 2, **kwargs)  # what one call saves, the next must not replace
        g = torch.arange(1, y.numel() + 1, dtype=y.dtype).view(y.shape)
        try:
            y.backward(given := g.clone())
        except RuntimeError as error:
            if "incorrect number of gradients" not in str(error):
                raise
            raise Mistake(  # torch's own message counts a hidden argument too
                "The backward function should return two values: "
                "the gradient of x, and None for the number."
            ) from None
        if not given.equal(g):
            raise Mistake(
                "The backward function changed g, which other operators may also be given."
            )
    same(leaves[0].grad, leaves[1].grad, "The gradient of x", tolerance=1e-5)
    if x.dtype == torch.float64:
        torch.autograd.gradcheck(lambda t: op(t, *args, **kwargs), x.clone().requires_grad_())


def grid(*sizes, dtype=torch.float32):
    return torch.arange(torch.Size(sizes).numel(), dtype=dtype).view(sizes) - 2


# softcap


def softcap(x, cap=30, *, dtype=None):
    if cap <= 0 or x.dtype not in (torch.float32, torch.float64):
        raise RuntimeError("softcap needs float32 or float64, and a cap above 0")
    return (cap * torch.tanh(x / cap)).to(dtype or x.dtype).contiguous()


def softcap_fake(x, cap=30, *, dtype=None):
    return x.new_empty(x.shape, dtype=dtype)


def save_inputs(ctx, inputs, keyword_only_inputs, output):
    ctx.save_for_backward(inputs[0])
    ctx.cap = inputs[1]


def with_slope(slope):
    """A backward function, from the slope as a function of tanh(x / cap)."""
    return lambda ctx, g: (g * slope(torch.tanh(ctx.saved_tensors[0] / ctx.cap)), None)


def built_softcap():
    """The kernel is judged under the right schema, whatever the exercise before it holds."""
    if not is_defined("mine::softcap"):
        torch.library.define("mine::softcap", SOFTCAP.removeprefix("softcap"))
    return with_kernel("mine::softcap", "CPU")


def caps(_module, x, cap, dtype):
    same_new_tensor(built_softcap()(x, cap, dtype=dtype), softcap(x, cap, dtype=dtype))


def refuses_to_cap(_module, x, cap, dtype):
    problem = "cap is not above 0" if cap <= 0 else "x is not float32 or float64"
    refuses(functools.partial(built_softcap(), x, cap, dtype=dtype), problem, cpp=True)


def python_softcap(name, kernel=softcap, fake=None, backward=None):
    """An operator with softcap's schema, in a namespace that only this file uses."""
    name = f"checker07::{name}"
    if not is_defined(name):
        torch.library.define(name, SOFTCAP.removeprefix("softcap"))
        torch.library.impl(name, "CPU", kernel)
        if fake:
            torch.library.register_fake(name, fake)
        if backward:
            torch.library.register_autograd(name, backward, setup_context=save_inputs)
    return operator(name)


def gradient_calls():
    yield grid(4, dtype=torch.float64), 2, None
    yield grid(2, 3, dtype=torch.float64) * 10, 30, None
    yield grid(2, 3).t(), 1.5, torch.float64


class OurKernel(TorchDispatchMode):
    """These checks run in Jupyter's kernel, which a fault in the learner's C++ would kill."""

    def __torch_dispatch__(self, op, _types, args=(), kwargs=None):
        return (softcap if op.name() == "mine::softcap" else op)(*args, **kwargs or {})


@contextlib.contextmanager
def reaching(function):
    """A registration with no Library outlives its cell, and may be of an earlier function."""
    called, profiler = set(), sys.getprofile()
    sys.setprofile(lambda frame, *_: called.add(id(frame.f_code)))
    try:
        yield
    finally:
        sys.setprofile(profiler)
    if hasattr(function, "__code__") and id(function.__code__) not in called:
        raise Mistake(f"Another function is registered, not this {function.__name__}.")


def differentiates(setup, backward, x, cap, dtype):
    op = python_softcap("softcap")
    with torch.library._scoped_library("checker07", "FRAGMENT") as lib, OurKernel():
        torch.library.register_autograd(op, backward, setup_context=setup, lib=lib)
        same_gradient(op, softcap, x, cap, dtype=dtype)


def gradient_is_registered(_setup, backward):
    with_kernel("mine::softcap", "CPU")
    op = with_kernel("mine::softcap", "Autograd")
    with OurKernel(), reaching(backward):
        same_gradient(op, softcap, grid(2, 3, dtype=torch.float64), 2)


def fake_calls():
    x = torch.empty(2, 3, device="meta")
    yield x, (2,), {"dtype": torch.float32}
    yield x, (2,), {"dtype": torch.float64}
    yield x.double(), (2,), {}
    yield x, (), {}
    yield x.t(), (2,), {}
    yield torch.zeros(3), (2,), {}


def fakes(fake, x, args, kwargs):
    try:
        result = fake(x, *args, **kwargs)
    except TypeError as error:
        raise Mistake(
            f"It raised TypeError: {error}\nThe fake needs the schema's arguments and defaults: "
            "torch leaves out an argument that equals its default."
        ) from None
    same_fake(result, x, kwargs.get("dtype"))


def fake_is_registered(fake):
    op, x = with_kernel("mine::softcap", "Meta"), torch.empty(2, 3, device="meta").t()
    with reaching(fake):
        same_fake(op(x, 2), x)


def walks_the_storage(x, cap=30, *, dtype=None):
    return softcap(x.as_strided(x.shape, x.contiguous().stride()), cap, dtype=dtype)


RIGHT_PARTS = {"fake": softcap_fake, "backward": with_slope(lambda t: 1 - t**2)}
FAULTS = {
    # Its gradient is right for what it computes, so only a comparison of values can tell.
    "values": {
        "kernel": lambda x, cap=30, *, dtype=None: -softcap(x, cap, dtype=dtype),
        "backward": with_slope(lambda t: t**2 - 1),
    },
    "strides": {"kernel": walks_the_storage},
    "fake": {"fake": lambda x, cap=30, *, dtype=None: torch.empty_like(x, dtype=dtype)},
    "gradient": {"backward": with_slope(lambda t: 1 - t)},
}


def accepts_the_right_operator(test):
    test(python_softcap("right", **RIGHT_PARTS))


def catches(fault, missed):
    def use(test):
        op = python_softcap(f"wrong_{fault}", **RIGHT_PARTS | FAULTS[fault])
        try:
            test(op)
        except Exception:
            return
        raise Mistake(f"Your test raised no error for an operator whose {missed}")

    return use


# The build


def ema(x, decay=0.9):
    y, level = torch.zeros(x.shape, dtype=x.dtype), 0
    for t in range(x.shape[-1]):
        level = decay * level + (1 - decay) * x[..., t]
        y[..., t] = level
    return y


@functools.cache  # which also keeps the file's Library alive
def load(file):
    try:
        return runpy.run_path(str(file))
    except Exception as error:
        frames = [x for x in traceback.extract_tb(error.__traceback__) if x.filename == str(file)]
        place = f" at `{frames[-1].line}`" if frames else ""
        raise Mistake(f"{file.name} raised {type(error).__name__}{place}: {error}") from None


def finished_ema(file, key):
    load(file)
    return with_kernel("filters::ema", key)


def filters(_module, _file, x, decay):
    got, want = with_kernel("filters::ema", "CPU")(x, decay), ema(x, decay)
    same(got, want, tolerance=1e-12 if x.dtype == torch.float64 else 1e-5)
    same_new_tensor(got, got)


def refuses_to_filter(_module, _file, x, decay):
    problem = "x has no dimensions" if x.dim() == 0 else "x is not float32 or float64"
    problem = problem if 0 <= decay <= 1 else "decay is not from 0 to 1"
    refuses(functools.partial(operator("filters::ema"), x, decay), problem, cpp=True)


def fakes_ema(_module, file, x, decay):
    fakes(finished_ema(file, "Meta"), x, (decay,), {})


def differentiates_ema(_module, file, x, decay):
    same_gradient(finished_ema(file, "Autograd"), ema, x, decay)


def passes_opcheck(_module, file, x, decay):
    op = finished_ema(file, "Autograd")
    for test, outcome in torch.library.opcheck(op, (x, decay), raise_exception=False).items():
        if outcome != "SUCCESS":
            raise Mistake(f"opcheck's {test} failed: {str(outcome)[:400]}")


def plot_ema(_module, _file):
    import matplotlib.pyplot as plt

    op = with_kernel("filters::ema", "CPU")
    x = (torch.arange(200) // 50 % 2) + torch.rand(200) * 0.6 - 0.3
    curves = {decay: op(x, decay) for decay in (0.6, 0.9)}
    _, (left, right) = plt.subplots(1, 2, figsize=(8, 2.7), width_ratios=[3, 2], layout="tight")
    left.plot(x, color="0.75", label="x")
    for decay, y in curves.items():
        left.plot(y, label=f"decay {decay}")
    left.set(title="Your ema on a noisy signal", xlabel="t")
    left.legend(fontsize="small", loc="upper left")
    right.set(title="No gradient yet", xlabel="t")
    description = "A noisy square wave, and the operator's results for two decays."
    if not has_kernel("filters::ema", "Autograd"):
        return description
    for colour, decay in zip(("C0", "C1"), curves, strict=True):
        (gradient,) = torch.autograd.grad(op(x.requires_grad_(), decay)[30], x)
        right.plot(gradient[:60], color=colour)
    right.set(title="How much x[t] affects y[30]")
    return f"{description} Beside it is the gradient of y[30], for each x[t]."


EXERCISES = [
    Exercise(
        name="schema",
        cpp=True,
        takes=["module"],
        cases=lambda: [()],
        use=lambda _module: same_schema("mine", SOFTCAP),
    ),
    Exercise(
        name="kernel",
        cpp=True,
        bug_hunt=True,
        takes=["module"],
        use=caps,
        stages=[
            Stage("float32", lambda: [(grid(4), 2, None), (grid(2, 3), 1.5, None)]),
            Stage(
                "float64",
                lambda: [(grid(4, dtype=torch.float64), cap, None) for cap in (0.7, 1e-60)],
            ),
            Stage(
                "any strides",
                lambda: [
                    (grid(2, 4)[:, ::2], 2, None),
                    (grid(2, 3).t(), 2, None),
                    (grid(3).expand(2, 3), 2, None),
                    (torch.tensor(1.0), 2, None),
                    (grid(0, 3), 2, None),
                ],
                reminder="Both pointers need contiguous memory: the input's and the result's.",
            ),
            Stage("the dtype argument", lambda: [(grid(4), 2, torch.float16)]),
            Stage(
                "bad input",
                lambda: [
                    (grid(2), 0, None),
                    (grid(2), -1.5, None),
                    (grid(0), 0, None),
                    (grid(2, dtype=torch.int64), 2, None),
                    (grid(2, dtype=torch.int64), 2, torch.float32),
                ],
                use=refuses_to_cap,
            ),
        ],
    ),
    Exercise(
        name="gradient",
        takes=["function", "function"],
        stages=[
            Stage("the formula", gradient_calls, use=differentiates),
            Stage("it is registered", use=gradient_is_registered),
        ],
    ),
    Exercise(
        name="fake",
        stages=[
            Stage("it describes the result", fake_calls, use=fakes),
            Stage("it is registered", use=fake_is_registered),
        ],
    ),
    Exercise(
        name="test",
        stages=[
            Stage(
                "it accepts a right operator",
                use=accepts_the_right_operator,
                reminder="This operator is right, so your test should raise no error for it.",
            ),
            Stage(
                "it finds wrong values",
                use=catches("values", "values have the wrong sign. Compare them with the formula."),
            ),
            Stage(
                "it finds a kernel that ignores strides",
                use=catches(
                    "strides",
                    "kernel ignores strides. Compare the values for an input that is not "
                    "contiguous, and whose elements differ.",
                ),
            ),
            Stage(
                "it finds a wrong fake",
                use=catches(
                    "fake", "fake copies the strides of x. Give opcheck a transposed input."
                ),
            ),
            Stage(
                "it finds a wrong gradient",
                use=catches("gradient", "gradient formula is wrong. That is a job for gradcheck."),
            ),
        ],
    ),
    Exercise(
        name="ema",
        cpp=True,
        takes=["module", "file"],
        seconds=120,  # opcheck imports torch's compiler
        use=filters,
        picture=plot_ema,
        stages=[
            Stage("the schema", use=lambda _module, _file: same_schema("filters", EMA)),
            Stage(
                "a float32 vector",
                lambda: [
                    (torch.tensor([8.0, 0.0, 4.0]), 0.5),
                    (torch.tensor([8.0, 0.0, 4.0]), 0.75),
                    (grid(4), 0),
                    (grid(4), 1),
                ],
            ),
            Stage(
                "many rows",
                lambda: [(grid(2, 3), 0.5), (grid(2, 3, 4), 0.9)],
                reminder="Each row along the last dimension starts again from 0.",
            ),
            Stage(
                "float64, any strides, and no elements",
                lambda: [
                    (grid(2, 3, dtype=torch.float64), 0.9),
                    (grid(2, 3).t(), 0.5),
                    (grid(2, 6)[:, 1::2], 0.5),
                    (grid(3).expand(2, 3), 0.5),
                    (grid(0, 3), 0.5),
                    (grid(3, 0), 0.5),
                ],
            ),
            Stage(
                "bad input",
                lambda: [
                    (grid(2), 1.5),
                    (grid(2), -0.1),
                    (torch.tensor(1.0), 0.5),
                    (grid(2, dtype=torch.int64), 0.5),
                    (grid(2, dtype=torch.float64), 1 + 1e-9),
                    (grid(2, dtype=torch.float64), -1e-60),
                    (grid(0), 1.5),
                    (grid(0, dtype=torch.int64), 0.5),
                ],
                use=refuses_to_filter,
            ),
            Stage(
                "the gradient, by gradcheck",
                lambda: [
                    (grid(3, dtype=torch.float64), 0.5),
                    (grid(2, 3, dtype=torch.float64), 0.9),
                    (grid(2, 3, 2, dtype=torch.float64).transpose(1, 2), 0.25),
                ],
                use=differentiates_ema,
            ),
            Stage(
                "the fake",
                lambda: [
                    (grid(3).to("meta"), 0.5),
                    (grid(2, 3, dtype=torch.float64).to("meta"), 0.9),
                    (grid(2, 3).to("meta").t(), 0.5),
                ],
                use=fakes_ema,
            ),
            Stage(
                "opcheck",
                lambda: [(grid(3, 4).t().requires_grad_(), 0.5)],
                use=passes_opcheck,
            ),
        ],
    ),
]
