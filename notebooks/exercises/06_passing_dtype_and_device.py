import contextlib

import torch

from tensortrail.exercises import Exercise, Mistake, Stage, Wrong, same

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
        hints=[
            "The cell has three parts, in this order: the `#include`, the function, and "
            "`PYBIND11_MODULE`. The module `direct` above has all three.",
            "The C++ function has five parameters and no defaults. It can be one line, with "
            "`torch::full({rows, cols}, value, options)`.",
            'After `m.def("filled", &filled`, write five `py::arg`s in the same order as the '
            "parameters. The last three have `= default`, and `py::kw_only()` goes where the "
            "Python signature has its `*`. The device's default is `torch::Device(torch::kCPU)`.",
        ],
        reasoning="""
            The function is ordinary C++: by the time it runs, the casters have done their work.
            Everything that Python sees (the name, the keywords, the defaults and the `*`) is in
            the binding. pybind11 matches `py::arg`s to parameters by position, not by name, so
            two in the wrong order swap their values with no error.
        """,
        wrong=[
            Wrong({'m.def("filled"': 'm.def("fill"'}, "has no function called filled"),
            Wrong({"= torch::Device(torch::kCPU)": "= torch::kCPU"}, "pybind11 refused the call"),
            Wrong(
                {'py::arg("rows"), py::arg("cols")': 'py::arg("cols"), py::arg("rows")'},
                "has sizes [3, 2]; it should have [2, 3]",
            ),
            Wrong({"py::kw_only(), ": ""}, "only by keyword"),
        ],
    ),
    Exercise(
        name="ramp",
        cases=calls_and_defaults,
        use=with_defaults,
        reference=ramp,
        hints=[
            "Replace each `None` first. Then pass the device through `torch.device`.",
            "The defaults are not always float32 and the CPU: ask torch for them on each call.",
        ],
        reasoning="""
            The wrapper turns everything that users can write into the two types that the casters
            accept. It must look the defaults up when it is called, since
            `torch.set_default_dtype` and `with torch.device(...)` change them.
        """,
        wrong=[
            Wrong(
                "return direct.ramp(n, dtype or torch.get_default_dtype(), device)",
                "incompatible function arguments",
            ),
            Wrong(
                'return direct.ramp(n, dtype or torch.float32, torch.device(device or "cpu"))',
                "has dtype torch.float32; it should have torch.float64",
            ),
        ],
    ),
    Exercise(
        name="ones_as",
        cpp=True,
        bug_hunt=True,
        cases=tensors_and_overrides,
        reference=lambda t, dtype, device: torch.ones_like(t, dtype=dtype, device=device),
        hints=[
            "When an optional is empty, the value should come from `t`. Does either one?",
            "`t.scalar_type()` is a `torch::Dtype`, and `t.device()` is a `torch::Device`.",
        ],
        reasoning="""
            Both fallbacks were torch's usual defaults, which are right only for a float32 tensor
            on the CPU. You can also start from `t.options()`, and change only what was given. Test
            `has_value()` first: `options.dtype(dtype)` accepts an empty optional, and resets the
            dtype to the default.
        """,
        wrong=[
            Wrong(
                """
                auto options = torch::dtype(dtype.value_or(t.scalar_type()));
                if (device) options = options.device(*device);
                return torch::ones(t.sizes(), options);
                """,
                "has device cpu; it should have meta",
            ),
            Wrong(
                "return torch::ones(t.sizes(), t.options().dtype(dtype).device(device));",
                "has dtype torch.float32; it should have torch.int8",
            ),
        ],
    ),
    Exercise(
        name="dtype_named",
        cpp=True,
        cases=names,
        reference=dtype_named,
        hints=[
            "Four `if`s that each return, and then an error, are enough. `==` compares strings.",
            'After the last `if`, `TORCH_CHECK_VALUE(false, "unknown: ", name);` always raises.',
        ],
        reasoning="""
            What matters is that no path returns a guess. For a longer list, use a `std::map`,
            which is C++'s dict. But do not read it with `known[name]`: for a missing key that
            inserts a zero, which here means uint8. `known.at(name)` throws.
        """,
        wrong=[
            Wrong(
                """
                if (name == "float64") return torch::kFloat64;
                if (name == "bfloat16") return torch::kBFloat16;
                return name == "int64" ? torch::kInt64 : torch::kFloat32;
                """,
                "but returned torch.float32",
            ),
            Wrong(
                """
                std::map<std::string, torch::Dtype> known = {
                    {"float32", torch::kFloat32}, {"float64", torch::kFloat64},
                    {"bfloat16", torch::kBFloat16}, {"int64", torch::kInt64}};
                return known[name];
                """,
                "but returned torch.uint8",
            ),
            Wrong(
                'return py::module_::import("torch").attr(name.c_str()).cast<torch::Dtype>();',
                "an accident, not a refusal",
            ),
            Wrong({'name == "int64"': 'name.ends_with("int64")'}, "but returned torch.int64"),
        ],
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
        hints=[
            "For stage 1, write the `#include`, then `torch::Tensor ring(int64_t size, double "
            "outer, double inner)` with the three lines translated and a `.to(torch::kFloat32)`, "
            "and then a `PYBIND11_MODULE` with one `m.def`.",
            "`dtype` and `device` can each be several Python types, so make both parameters "
            "`py::object`. In the binding, their default is `py::none()`, and `py::kw_only()` "
            "comes before them.",
            "Write two functions above `ring`: one turns a `py::object` into a `torch::Dtype`, and "
            "one turns it into a `torch::Device`. Each is a list of tests, like `describe`. "
            "`torch::Device(text)` reads a device's name, and throws if it is unknown.",
            "For `None`, call `get_default_dtype` or `get_default_device` in Python, as the module "
            "`defaults` does. Give the device to `torch::arange`, and the dtype to the last `.to`.",
            "The dtype's function tests `is_none()`, and then `is(...)` against `float`, `int` and "
            "`bool` from `builtins`. Then comes a `TORCH_CHECK_TYPE` of `THPDtype_Check`, with the "
            "word dtype and `py::repr(...)` in its message, and last a `cast`. The device's tests "
            "`is_none()` and `py::isinstance<py::str>`, and ends in the same way. `ring` starts "
            "with a `TORCH_CHECK_VALUE` of the radii.",
        ],
        reasoning="""
            Reading the arguments is kept apart from the arithmetic, in two functions that any
            factory can use. Each tries the forms that it knows, and ends with a check, so nothing
            unknown gets through. The default in the binding is `None` because that default is
            computed only once, at import. The real one must be looked up in each call.

            The device goes into the first factory, so nothing large is made on the CPU and
            copied. The dtype comes last, because uint8 cannot hold a negative coordinate, and
            bfloat16 cannot hold a precise distance.

            There are other good designs. A caster for each argument would move the conversions
            out of the function. Or let torch do the reading: call Python's `torch.empty(0, ...)`,
            and use the result as a prototype tensor. That costs a little more for each call, and
            also accepts `complex` as a dtype, and a GPU's index as a device, as torch does.
        """,
        wrong=[
            Wrong({"/ 2.0": "/ 2"}, "✗ the ring"),
            Wrong({"py::kw_only(), ": ""}, "only by keyword"),
            Wrong(
                {"return torch::kFloat64": "return torch::kFloat32"},
                "has dtype torch.float32; it should have torch.float64",
            ),
            Wrong(
                {
                    "torch::dtype(torch::kFloat32).device(to_device(device))": "torch::kFloat32",
                    ".to(result_dtype)": ".to(to_device(device), result_dtype)",
                },
                "✗ devices",
            ),
            Wrong(
                {
                    'device = py::module_::import("torch").attr("get_default_device")()': (
                        "return torch::kCPU"
                    )
                },
                "✗ None",
            ),
            Wrong(
                {"TORCH_CHECK_TYPE(THPDtype_Check": "TORCH_CHECK(THPDtype_Check"},
                "it should raise TypeError",
            ),
            Wrong(
                {"torch::dtype(torch::kFloat32).device(": "torch::device("},
                "even if the default dtype is not",
            ),
        ],
        also_right=[
            """
            #include <torch/extension.h>

            // An empty tensor from Python's own factory, which reads the argument for us.
            torch::Tensor prototype(const char* name, py::object value) {
              py::dict keywords;
              keywords[name] = value;
              try {
                auto empty = py::module_::import("torch").attr("empty");
                return empty(0, **keywords).cast<torch::Tensor>();
              } catch (py::error_already_set& error) {
                if (!error.matches(PyExc_TypeError)) throw;
                throw py::type_error(c10::str(name, " cannot be ", py::repr(value)));
              }
            }

            torch::Tensor ring(int64_t size, double outer, double inner, py::object dtype,
                               py::object device) {
              if (inner > outer) throw py::value_error("inner is more than outer");
              auto where = prototype("device", device).device();
              auto x = torch::arange(size, torch::device(where).dtype(torch::kFloat32));
              x -= (size - 1) / 2.0;
              auto squares = x.square().unsqueeze(1) + x.square();
              auto outside = (squares < inner * inner) | (squares > outer * outer);
              return outside.logical_not().to(prototype("dtype", dtype).scalar_type());
            }

            PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
              using namespace py::literals;  // "size"_a is short for py::arg("size")
              m.def("ring", &ring, "size"_a, "outer"_a, "inner"_a = 0.0, py::kw_only(),
                    "dtype"_a = py::none(), "device"_a = py::none());
            }
            """
        ],
    ),
]
