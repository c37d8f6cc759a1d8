import contextlib

import torch

from tensortrail.exercises import Exercise, Mistake, Stage, same

CPU, META = torch.device("cpu"), torch.device("meta")
REFUSED = "incompatible function arguments"


class Call:
    """A call of one of a module's functions, which prints as it is written."""

    def __init__(self, function, *args, **kwargs):
        self.function, self.args, self.kwargs = function, args, kwargs

    def __repr__(self):
        given = [getattr(x, "__name__", repr(x)) for x in self.args]
        given += [f"{key}={getattr(x, '__name__', repr(x))}" for key, x in self.kwargs.items()]
        return f"{self.function}({', '.join(given)})"

    def on(self, module):
        if not hasattr(module, self.function):
            raise Mistake(f"The module has no function called {self.function}. Check its m.def.")
        return getattr(module, self.function)(*self.args, **self.kwargs)


@contextlib.contextmanager
def defaults(dtype, device):
    before = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        with device:
            yield
    finally:
        torch.set_default_dtype(before)


def error_of(module, call):
    try:
        call.on(module)
    except Mistake:
        raise
    except Exception as error:
        return error
    return None


def agrees_with(function):
    """A `use` that holds the module's function to a Python one, signature included."""

    def use(module, call):
        try:
            want = function(*call.args, **call.kwargs)
        except TypeError:
            if not isinstance(error_of(module, call), TypeError):
                raise Mistake(
                    "This call should be refused: dtype and device can be given only by keyword. "
                    "Put py::kw_only() before them."
                ) from None
            return
        try:
            got = call.on(module)
        except TypeError as error:
            if REFUSED not in str(error):
                raise
            raise Mistake(
                "pybind11 refused the call, so your function did not run. Compare the call with "
                "the names, types and defaults in your binding:\n"
                + getattr(module, call.function).__doc__.strip()
            ) from None
        same(got, want)

    return use


def filled(rows, cols, value=1.0, *, dtype=torch.float32, device=CPU):
    return torch.full((rows, cols), value, dtype=dtype, device=device)


def calls_of_filled():
    yield (Call("filled", 1, 2, 0.1, dtype=torch.float64, device=CPU),)
    yield (Call("filled", 2, 3, 7.0, dtype=torch.int16, device=META),)
    yield (Call("filled", 2, 3),)
    yield (Call("filled", cols=3, rows=2, value=0.5),)
    yield (Call("filled", 2, 3, 1.0, torch.int16),)
    yield (Call("filled", 1, 1, 16777217.0, dtype=torch.int64),)
    yield (Call("filled", 0, 2, dtype=torch.bool),)
    yield (Call("filled", 2, 1, device=META),)


def with_defaults(ramp, arguments, default_dtype, default_device):
    with defaults(default_dtype, default_device):
        return ramp(**arguments)


def calls_and_defaults():
    yield {"n": 3, "dtype": torch.int32, "device": CPU}, torch.float32, CPU
    yield {"n": 3, "dtype": torch.int32, "device": "meta"}, torch.float32, CPU
    yield {"n": 2}, torch.float32, CPU
    yield {"n": 2}, torch.float64, CPU
    yield {"n": 2, "dtype": torch.uint8}, torch.float32, META
    yield {"n": 1, "device": "cpu"}, torch.float64, META
    yield {"n": 0, "dtype": torch.float32, "device": META}, torch.float64, CPU


def ramp(n, dtype=None, device=None):
    return torch.arange(n, dtype=dtype or torch.get_default_dtype(), device=device)


def tensors_and_overrides():
    yield torch.zeros(2), None, None
    yield torch.zeros(2, dtype=torch.int8), None, None
    yield torch.zeros(2, 2, device=META), None, None
    yield torch.zeros(3, device=META), torch.float64, None
    yield torch.zeros((), dtype=torch.int64, device=META), None, CPU
    yield torch.zeros(0, 2), torch.bool, META
    yield torch.full((1,), 0.5, dtype=torch.float64), torch.float32, CPU
    yield torch.zeros(1, device=META), torch.int8, CPU


def names():
    others = ["flaot64", "int8", "", "float16", "int32", "uint64", "float", "Int64", "float32 "]
    return [(name,) for name in ["float32", "float64", "bfloat16", "int64", *others]]


def dtype_named(name):
    if name not in ("float32", "float64", "bfloat16", "int64"):
        raise ValueError(f"{name!r} is not one of the four names")
    return getattr(torch, name)


def ring(size, outer, inner=0.0, *, dtype=None, device=None):
    x = torch.arange(size, dtype=torch.float32, device=device) - (size - 1) / 2
    distance = torch.hypot(x.unsqueeze(1), x)
    return ((inner <= distance) & (distance <= outer)).to(dtype or torch.get_default_dtype())


def rings():
    for arguments in [(3, 1.2, 0.5), (3, 1.0, 0.0), (4, 1.7, 1.0), (5, 2.0, 2.0), (40, 17.3, 9.1)]:
        yield (Call("ring", *arguments),)
    yield (Call("ring", 1, 0.5, 0.0),)
    yield (Call("ring", 0, 0.5, 0.0),)
    for radius in (0.1, 0.7):  # as a float, the first is a little more, and the second less
        yield (Call("ring", 3, radius, radius),)


def rings_by_name():
    yield (Call("ring", 3, 1.2),)
    yield (Call("ring", inner=0.5, outer=1.2, size=3),)
    yield (Call("ring", 3, 1.2, dtype=None, device=None),)
    yield (Call("ring", 3, 1.2, 0.5, None),)


def rings_of_each_dtype():
    for dtype in (
        torch.float64,
        torch.int32,
        torch.uint8,
        torch.bool,
        torch.cfloat,
        float,
        int,
        bool,
    ):
        yield (Call("ring", 4, 1.7, 1.0, dtype=dtype),)
    yield (Call("ring", 300, 140.2, 70.1, dtype=torch.bfloat16),)
    # The corners are inside in float32, where this is the square root of 2, but not in float64.
    yield (Call("ring", 3, 1.41421356, dtype=torch.float64),)


def rings_on_each_device():
    for device in (CPU, "cpu", META, "meta"):
        yield (Call("ring", 3, 1.2, device=device),)
    yield (Call("ring", 10_000_000, 1.2, dtype=torch.int16, device="meta"),)


def under_defaults(module, call, default_dtype, default_device):
    with defaults(default_dtype, default_device):
        agrees_with(ring)(module, call)


def rings_and_defaults():
    yield Call("ring", 3, 1.2), torch.float64, CPU
    yield Call("ring", 3, 1.2, dtype=None, device=None), torch.float32, META
    yield Call("ring", 3, 1.2, dtype=torch.float32), torch.float64, META
    yield Call("ring", 3, 1.2), torch.float32, CPU
    yield Call("ring", 3, 1.2, device="cpu"), torch.float32, META
    yield Call("ring", 300, 140.2, 70.1), torch.bfloat16, CPU


def explains(module, call):
    if (error := error_of(module, call)) is None:
        raise Mistake("This call should raise an error, but it returned a result.")
    name, value = next(iter(call.kwargs.items()))
    if name == "device" and isinstance(value, str):
        return
    if REFUSED in str(error):
        raise Mistake(
            "That is pybind11's general error, which does not say what is wrong. "
            f"Take {name} as a py::object, and raise an error of your own."
        )
    kind = ValueError if name == "inner" else TypeError
    said = str(error).partition("\n")[0]
    if not isinstance(error, kind):
        raise Mistake(
            f"It raised {type(error).__name__} ({said}); it should raise {kind.__name__}, "
            f"as TORCH_CHECK_{kind.__name__.removesuffix('Error').upper()} does."
        )
    if kind is TypeError and not (name in str(error) and repr(value) in str(error)):
        raise Mistake(f'The message is "{said}". It should hold both {name} and {value!r}.')


def wrong_calls():
    for dtype in ("float32", 6, str, 2.5, True):
        yield (Call("ring", 3, 1.2, dtype=dtype),)
    for device in (1.5, torch.float32, ["cpu"], "gpu"):
        yield (Call("ring", 3, 1.2, device=device),)
    yield (Call("ring", 3, 1.2, inner=2.0),)
    yield (Call("ring", 3, 1.2, inner=1.25),)


def three_rings(module):
    from matplotlib import pyplot

    calls = [Call("ring", 9, 3.2, 0.0), Call("ring", 24, 11.0, 6.0), Call("ring", 99, 47.5, 42.5)]
    _, axes = pyplot.subplots(1, 3, figsize=(6.6, 2.3))
    for axis, call in zip(axes, calls, strict=True):
        axis.imshow(call.on(module).float(), cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
        axis.set_title(repr(call), fontsize=9)
        axis.set(xticks=[], yticks=[])
    return "Three of your masks. They should be a disc, a thick ring and a thin ring."


EXERCISES = [
    Exercise(
        name="filled",
        cpp=True,
        takes=["module"],
        cases=calls_of_filled,
        use=agrees_with(filled),
    ),
    Exercise(
        name="ramp",
        cases=calls_and_defaults,
        use=with_defaults,
        reference=ramp,
    ),
    Exercise(
        name="ones_as",
        cpp=True,
        bug_hunt=True,
        cases=tensors_and_overrides,
        reference=lambda t, dtype, device: torch.ones_like(t, dtype=dtype, device=device),
    ),
    Exercise(
        name="dtype_named",
        cpp=True,
        cases=names,
        reference=dtype_named,
    ),
    Exercise(
        name="ring",
        cpp=True,
        takes=["module"],
        use=agrees_with(ring),
        seconds=60,  # the first arithmetic on meta imports much of torch
        picture=three_rings,
        stages=[
            Stage("the ring", rings),
            Stage("names and defaults", rings_by_name),
            Stage(
                "dtypes",
                rings_of_each_dtype,
                reminder="Compute the distances in float32, and convert the mask at the end. "
                "Python's float, int and bool are not dtypes: take a py::object, and test it with "
                "is(...), as describe does. They mean float64, int64 and bool.",
            ),
            Stage(
                "devices",
                rings_on_each_device,
                reminder="Do not build the mask on the CPU and then move it. Give the device to "
                "the first factory, and every tensor computed from that one follows.",
            ),
            Stage(
                "None",
                rings_and_defaults,
                use=under_defaults,
                reminder="Ask for the defaults in each call. Only Python knows the default device. "
                "The distances are float32 even if the default dtype is not.",
            ),
            Stage("clear errors", wrong_calls, use=explains),
        ],
    ),
]
