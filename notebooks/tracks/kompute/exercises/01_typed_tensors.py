import inspect
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from tensortrail import open_photo
from tensortrail.exercises import Exercise, Mistake, Stage, Wrong, same

_TOOLS = runpy.run_path(str(Path(__file__).with_name("watching.py")))
watching, borrows_a_buffer = _TOOLS["watching"], _TOOLS["borrows_a_buffer"]


def arrays():
    yield (np.float32([1.5, -2]),)
    yield (np.int64([7, -16_777_217]),)
    yield (np.float64([0.1, 1e300]),)
    yield (np.uint32([4_000_000_000]),)
    yield (np.array([True, False, True]),)
    yield (np.arange(6, dtype=np.int32).reshape(2, 3).T,)
    yield (np.array(5, dtype=np.int64),)
    yield (np.int64([-(2**31), 2**31 - 1]),)
    yield (np.int64([[1, 2], [3, 4]]).T,)
    yield (np.int64([1, 2**31]),)
    yield (np.int64([[0, 1], [-(2**63), 2]]),)
    yield (np.int64([-(2**31) - 1, 1]),)


def upload(array):
    narrow = array.astype(np.int32) if array.dtype == np.int64 else array
    if not np.array_equal(narrow, array):
        raise ValueError("a value does not fit in int32")
    return SimpleNamespace(data=narrow.flatten)


def contents(upload, array):
    tensor = upload(array)
    if not callable(getattr(tensor, "data", None)):
        raise Mistake(f"It should return a Kompute tensor, not a {type(tensor).__name__}.")
    return tensor.data().copy()


def readings():
    yield np.uint32([5, 9]), np.uint32([3, 9])
    yield np.uint32([3, 10, 0]), np.uint32([5, 4, 1])
    yield np.uint32([16_777_217, 2]), np.uint32([0, 1_000_000_001])
    yield np.uint32([4_000_000_000, 0]), np.uint32([1, 2**32 - 1])
    yield np.uint32([7]), np.uint32([8])


def batches():
    yield ([np.float32([2, 3])],)
    yield ([np.float32([2, 3]), np.float32([5, 10])],)
    yield ([np.float32([n, -0.5, n + 1]) for n in range(4)],)
    yield ([np.float32([n / 4]) for n in range(9)],)


def reuses_the_algorithm(square_batches, batches):
    wanted = [batch * batch for batch in batches]
    with watching() as counts:
        same(square_batches(batches), wanted)
    if not counts.evals:
        raise Mistake("The values are right, but no sequence ran. A shader must compute them.")
    if counts.algorithms > 8:  # only with the most batches, so that wrong values come first
        raise Mistake("It builds an algorithm for each batch. Use the one that it starts with.")


def masks():
    yield [1.0, 2.0, 3.0, 4.0], [True, False, True, False]
    yield [1.5], [False]
    yield [-1.0, 2.5, 3.0], [True, True, True]
    yield [np.inf, np.nan], [False, False]
    yield [float(n) for n in range(1, 71)], [n % 3 == 0 for n in range(70)]


def torch_maximum(a, b):
    """This track has no torch. For two arrays of one dtype, NumPy has the same rules."""
    return np.asarray(np.maximum(a, b))


def float_vectors():
    yield np.float32([1, 5, 3]), np.float32([4, 2, 3])
    yield np.float32([-1.5, -0.25, 0]), np.float32([-2, 0.125, -7])
    yield np.float32([8]), np.float32([9])
    wave = np.sin(np.arange(1001, dtype=np.float32))
    yield wave, -wave


def other_numbers():
    yield np.int32([-1, -5, 7]), np.int32([-2, 3, -7])
    yield np.int32([16_777_217, -(2**31), 2**31 - 1]), np.int32([16_777_216, 1 - 2**31, -1])
    yield np.uint32([1, 4_000_000_001, 2**32 - 1]), np.uint32([2**31, 4_000_000_000, 0])
    yield np.float64([0.1, 1, -1e300]), np.float64([-0.1, 1 + 2**-40, -2e300])


def shapes():
    matrix = np.float32([[0, 9, 2], [7, 4, 5]])
    yield matrix, 6 - matrix
    yield matrix.T, np.float32([[1, 8], [3, 6], [5, 4]])
    yield matrix[::-1, ::2], matrix[:, 1:]
    yield matrix, np.float32([1, 5, 3])
    yield np.int32([[1], [4]]), np.int32([0, 2, 5])
    yield np.array(3, np.float32), matrix
    yield np.array(2.5), np.array(4.0)
    yield np.arange(24, dtype=np.int32).reshape(2, 3, 4), np.int32([[20], [6], [9]])
    yield np.zeros((0, 3), np.int32), np.int32([1, 2, 3])
    yield np.float32([1]), np.float32([])


def flags():
    yield np.bool_([1, 0, 0, 1]), np.bool_([0, 0, 1, 1])
    yield np.bool_([0]), np.bool_([1])
    yield np.bool_([[0], [1], [0]]), np.bool_([1, 0, 0, 0, 1])
    yield np.zeros(0, bool), np.zeros(0, bool)


def not_numbers():
    for dtype in (np.float32, np.float64):
        yield dtype([np.nan, 1, np.nan, 2]), dtype([1, np.nan, np.nan, 3])
        yield dtype([np.inf, -np.inf, -np.nan, np.inf]), dtype([1, -5, np.inf, -np.nan])


def bad_pairs():
    yield "the dtypes differ", np.float32([1, 2]), np.int32([3, 0])
    yield "the dtypes differ", np.int32([1, -2]), np.uint32([3, 0])
    yield "the dtypes differ", np.bool_([1, 0]), np.uint32([3, 0])
    yield "int64 is not one of the five", np.int64([1, 2]), np.int64([3, 0])
    yield "float16 is not one of the five", np.float16([1, 2]), np.float16([3, 0])
    yield "uint8 is not one of the five", np.uint8([1, 2]), np.uint8([3, 0])
    yield "the shapes cannot be broadcast", np.float32([[1, 2, 3]] * 2), np.float32([[1, 2]] * 3)
    yield "the shapes cannot be broadcast", np.float32([]), np.float32([1, 2])
    yield "the dtypes differ", np.float32([]), np.float64([])
    yield "int64 is not one of the five", np.int64([]), np.int64([])


def one_of_each_type():
    for dtype in ("float32", "int32", "uint32", "float64", "bool"):
        yield np.array([0, 5, 0], dtype), np.array([4, 2, 0], dtype)


def matches_torch(maximum, a, b):
    inputs, wanted = {"a": a.copy(), "b": b.copy()}, torch_maximum(a, b)
    with watching() as counts:
        result = maximum(a, b)
    if borrows_a_buffer(result):
        raise Mistake(
            "The result is a view of a tensor's host buffer, so it dangles when the manager is "
            "destroyed. Return a copy."
        )
    try:
        same(np.asarray(result) if isinstance(result, np.generic) else result, wanted, tolerance=0)
    except Mistake as mistake:
        raise Mistake(str(mistake), inputs | mistake.pictures) from None
    if wanted.size and not counts.evals:
        raise Mistake("The values are right, but no sequence ran. A shader must compute them.")
    names = getattr(inspect.unwrap(maximum), "__globals__", {})
    plain = [x for x in counts.managers if x is names.get("mgr") and x is not names.get("mgr64")]
    if plain and a.dtype == np.float64:
        raise Mistake("Use mgr64 for float64. lavapipe forgives mgr, but a GPU need not.")
    if counts.evals and not wanted.size:
        raise Mistake("The result has no elements, so it should not use the device.")


def refuses(maximum, problem, a, b):
    try:
        maximum(a, b)
    except ValueError:
        return
    except Exception as error:
        found = f"it raised {type(error).__name__}: {error}"
    else:
        found = "it returned a result."
    raise Mistake(f"It should raise ValueError, because {problem}. But {found}")


def wastes_nothing(maximum, a, b):
    maximum(a, b)
    with watching() as counts:
        matches_torch(maximum, b, a)
    if counts.compiled:
        raise Mistake(
            f"A second call with {a.dtype} ran the shader compiler again. "
            "Keep each dtype's SPIR-V outside the function."
        )
    if counts.evals > 1:
        raise Mistake(f"One call made {counts.evals} evals. Record the steps in one sequence.")
    if counts.sent > 2 or counts.fetched > 1:
        raise Mistake(
            f"One call sent {counts.sent} tensors to the device, and fetched {counts.fetched}. "
            "Send only the two inputs, and fetch only the result."
        )


def three_blends(maximum):
    from matplotlib import pyplot

    photo = np.array(open_photo().convert("L").resize((128, 150)), np.int32)
    rows, columns = np.indices(photo.shape, np.int32)
    grey = np.float32(photo / 255)
    blends = {
        "float32: with its\nmirror image": (grey, grey[:, ::-1], 1),
        "int32: with one row,\nbroadcast": (photo, 2 * columns[0], 255),
        "bool: bright, or\non a stripe": (photo > 110, (rows + columns) % 24 < 3, 1),
    }
    _, axes = pyplot.subplots(1, len(blends), figsize=(7, 3))
    shown = 0
    for axis, (name, (a, b, white)) in zip(axes, blends.items(), strict=True):
        axis.set(title=name, xticks=[], yticks=[], box_aspect=150 / 128)
        try:
            # A small trial first: a wrong answer could go far outside a large tensor, and crash.
            matches_torch(maximum, a[60:62, 30:34], b[30:34] if b.ndim == 1 else b[:2, :4])
            axis.imshow(maximum(a, b), cmap="gray", vmin=0, vmax=white)
            shown += 1
        except Exception:
            axis.text(0.5, 0.5, "not yet", ha="center", transform=axis.transAxes)
    if not shown:
        raise Mistake("There is nothing to draw.")
    return (
        "The maximum of a portrait and its mirror image, of the portrait and a ramp from black to "
        f"white, and of its bright parts and some stripes. Your function made {shown} of the three."
    )


PACKED_FLAGS = '''
import functools

RULES = {
    "float32": ("float", "isnan(x) || isnan(y) ? x + y : max(x, y)"),
    "float64": ("double", "isnan(x) || isnan(y) ? x + y : max(x, y)"),
    "int32": ("int", "max(x, y)"),
    "uint32": ("uint", "max(x, y)"),
    "bool": ("uint", "x | y"),  # four flags at a time
}


@functools.cache
def shader_for(dtype):
    glsl_type, rule = RULES[dtype]
    return kit.compile_glsl(f"maximum_{dtype}", """
        #version 450
        layout(binding = 0) buffer Result { TYPE result[]; };
        layout(binding = 1) buffer First { TYPE a[]; };
        layout(binding = 2) buffer Second { TYPE b[]; };

        void main() {
          uint i = gl_GlobalInvocationID.x;
          if (i >= result.length()) return;
          TYPE x = a[i], y = b[i];
          result[i] = RULE;
        }
    """.replace("TYPE", glsl_type).replace("RULE", rule))


def maximum(a, b):
    if a.dtype != b.dtype or a.dtype.name not in RULES:
        raise ValueError(f"cannot compare {a.dtype} with {b.dtype}")
    a, b = np.broadcast_arrays(a, b)
    if a.size == 0:
        return a.copy()
    manager = mgr64 if a.dtype == np.float64 else mgr
    padding = -a.size % 4 if a.dtype == bool else 0
    tensors = [manager.tensor_t(np.pad(x.ravel(), (0, padding))) for x in (a, a, b)]
    sequence = manager.sequence().record(kp.OpTensorSyncDevice(tensors[1:]))
    sequence.record(kp.OpAlgoDispatch(manager.algorithm(tensors, shader_for(a.dtype.name))))
    sequence.record(kp.OpTensorSyncLocal(tensors[:1])).eval()
    return tensors[0].data()[: a.size].reshape(a.shape).copy()
'''

EXERCISES = [
    Exercise(
        name="upload",
        cases=arrays,
        use=contents,
        reference=upload,
        tolerance=0,
        hints=[
            "Only int64 needs any work. Everything ends in `mgr.tensor_t(...)`.",
            "`astype(np.int32)` wraps silently, so test the smallest and largest values first.",
        ],
        reasoning="""
            Some conversion is unavoidable, so the aim is one that cannot lose anything unnoticed.
            The limits are not symmetric: -2³¹ fits and 2³¹ does not. Converting first, and then
            comparing with the original, is just as good.
        """,
        wrong=[
            Wrong("return mgr.tensor(array)", "has dtype float32; it should have int32"),
            Wrong(
                "return mgr.tensor_t(array.astype(np.int32) if array.dtype == np.int64 else array)",
                "It should raise an error",
            ),
            Wrong(
                """
                if array.dtype.kind in "iu":
                    array = array.astype(np.int32)
                return mgr.tensor_t(array)
                """,
                "has dtype int32; it should have uint32",
            ),
            Wrong("return array", "should return a Kompute tensor"),
        ],
    ),
    Exercise(
        name="gaps",
        cases=readings,
        reference=lambda a, b: np.maximum(a, b) - np.minimum(a, b),
        reminder="A uint cannot be negative, and neither an int nor a float can hold every uint.",
        hints=[
            "What is 3 - 5 in a type that has no negative numbers?",
            "Subtract the smaller from the larger, and stay in `uint` throughout.",
        ],
        reasoning="""
            `a - b` wraps round when `b` is larger. `abs` seems to help, but has no `uint` form,
            so it needs a detour: an `int` is wrong for gaps above 2³¹, and a `float` for gaps
            above 2²⁴. Ordering the two first needs no other type.
        """,
        wrong=[
            Wrong('body = "return a - b;"', "the value 4294967294 at [0]; it should be 2"),
            Wrong('body = "return uint(abs(int(a) - int(b)));"', "it should be 3999999999"),
            Wrong('body = "return uint(abs(float(a) - float(b)));"', "it should be 16777217"),
            Wrong('body = "return max(a, b) - min(a, b)"', "Line 6 of the shader gaps"),
        ],
    ),
    Exercise(
        name="square_batches",
        bug_hunt=True,
        cases=batches,
        use=reuses_the_algorithm,
        hints=[
            "16 is 2 squared twice. Which buffer does `t.data()[:] = batch` write to?",
            "Record `OpTensorSyncDevice` in the repeated sequence. Then: what is in `results`?",
        ],
        reasoning="""
            The new batch reached only the host's buffer, so the device squared its old answer
            again. And `results` held views of one buffer, which all show whatever came last.
            With a single batch neither bug appears, so a simple test would miss both.
        """,
        wrong=[
            Wrong(
                """
                results = []
                for batch in batches:
                    t.data()[:] = batch
                    run(square, [t])
                    results.append(t.data())
                return results
                """,
                "Item 0 of the result has the value 25 at [0]; it should be 4",
            ),
            Wrong(
                """
                mgr.sequence().eval(kp.OpTensorSyncDevice([t]))
                sequence = mgr.sequence().record(kp.OpAlgoDispatch(algorithm))
                sequence.record(kp.OpTensorSyncLocal([t]))
                results = []
                for batch in batches:
                    t.data()[:] = batch
                    sequence.eval()
                    results.append(t.data().copy())
                return results
                """,
                "Item 1 of the result has the value 16 at [0]; it should be 25",
            ),
            Wrong(
                """
                results = []
                for batch in batches:
                    t.data()[:] = batch
                    run(square, [t])
                    results.append(t.data().copy())
                    t.destroy()
                return results
                """,
                "It raised ValueError",
            ),
            Wrong(
                """
                results = []
                for batch in batches:
                    t.data()[:] = batch
                    run(square, [t])
                    results.append(t.data()[:])
                t.destroy()
                return results
                """,
                "Item 0 of the result has the value 25 at [0]; it should be 4",
            ),
            Wrong(
                """
                tensors = [mgr.tensor_t(batch) for batch in batches]
                for each in tensors:
                    run(square, [each])
                return [each.data().copy() for each in tensors]
                """,
                "an algorithm for each batch",
            ),
        ],
    ),
    Exercise(
        name="keep",
        cpp=True,
        cases=masks,
        reference=lambda values, mask: np.where(mask, values, 0.0).tolist(),
        hints=[
            "The shader wants four bytes for each flag, so make a `std::vector<uint32_t>`.",
            "Bind `{x, flags}` in that order. Sync both up, dispatch, sync `x` down, and `eval()`.",
        ],
        reasoning="""
            Widening solves both problems at once: a `std::vector<uint32_t>` has a `data()`, and
            its elements are the size of GLSL's bools. Only `x` needs to come back. `vector()`
            copies the answer out before `mgr` dies at the closing brace.
        """,
        wrong=[
            Wrong(
                """
                auto x = mgr.tensorT(values);
                std::vector<char> bytes(mask.begin(), mask.end());
                auto flags = mgr.tensor(bytes.data(), bytes.size(), 1,
                                        kp::Tensor::TensorDataTypes::eBool);
                mgr.sequence()->record<kp::OpTensorSyncDevice>({x, flags})
                              ->record<kp::OpAlgoDispatch>(mgr.algorithm({x, flags}, spirv))
                              ->record<kp::OpTensorSyncLocal>({x})->eval();
                return x->vector();
                """,
                "Item 1 of the result is 2.0; it should be 0.0",
            ),
            Wrong(
                """
                auto x = mgr.tensorT(values);
                auto flags = mgr.tensorT(std::vector<uint32_t>(mask.begin(), mask.end()));
                mgr.sequence()->record<kp::OpTensorSyncDevice>({x, flags})
                              ->record<kp::OpAlgoDispatch>(mgr.algorithm({x, flags}, spirv))
                              ->eval();
                return x->vector();
                """,
                "Item 1 of the result is 2.0; it should be 0.0",
            ),
        ],
    ),
    Exercise(
        name="maximum",
        use=matches_torch,
        stages=[
            Stage("float32 vectors", float_vectors),
            Stage(
                "The other number types",
                other_numbers,
                reminder="The tensor and the shader must both have the array's own type.",
            ),
            Stage(
                "Shapes",
                shapes,
                reminder="A tensor is flat, and cannot be empty. The host must handle shapes.",
            ),
            Stage(
                "bool",
                flags,
                reminder="A flag is one byte in NumPy, and the shader's elements have four.",
            ),
            Stage("NaN", not_numbers, reminder="A NaN on either side must reach the result."),
            Stage("Bad inputs", bad_pairs, use=refuses),
            Stage("No wasted work", one_of_each_type, use=wastes_nothing),
        ],
        picture=three_blends,
        hints=[
            "Start from the `divide` cell, with `float` for `int`. Put its Python in a function, "
            "and end with `result.data().reshape(a.shape).copy()`.",
            "Write the shader once, with a word such as `TYPE` where the type goes. Above the "
            "function, make a dict from each dtype's name to its compiled shader. In the "
            "function, look up `a.dtype.name`, and choose `mgr` or `mgr64`.",
            "Call `np.broadcast_arrays` first, and then test `a.size == 0`. For bool, send "
            "`a.astype(np.uint32)` through the `uint` shader, and convert the result back.",
            "Take `b[i]` if it is larger, or if `b[i] != b[i]`. Otherwise take `a[i]`. If `a[i]` "
            "is NaN and `b[i]` is not, both tests are false, so that NaN is taken too.",
        ],
        reasoning="""
            The work is divided as it is in torch. The host checks the inputs, works out the shape
            and chooses a shader by dtype. The shader knows only one pair of elements. Its type
            matters even though it only compares: the bits `0xffffffff` are the largest `uint`,
            the `int` -1, and a `float` NaN.

            `tensor_t` has already copied `a`, so the shader can write its answer over that copy,
            and needs no third tensor. That is safe because each invocation touches only its own
            element. The last `astype` turns uint32 flags back into bools, and makes the copy
            that lets the result outlive the manager.

            The shaders are compiled once, since `glslang` is a separate program to start. Each
            call still builds an algorithm, because an algorithm is tied to its tensors. For many
            calls of one size, keep the tensors and the sequence too, as `square_batches` did.

            Broadcasting on the host sends the repeated elements, where torch would read one
            element through a stride of 0. A shader could do that too if it were given the
            strides, and the next lesson shows how to pass such numbers.

            It is also right to have a third tensor for the result, a separate rule for each
            type, and packed flags, as the other answer does.
        """,
        wrong=[
            Wrong({" || b[i] != b[i]": ""}, "has the value 1 at [1]; it should be nan"),
            Wrong({".astype(a.dtype)  # astype copies": ""}, "a view of a tensor's host buffer"),
            Wrong({'uint32="uint"': 'uint32="int"'}, "value 1 at [0]; it should be 2147483648"),
            Wrong({".reshape(a.shape)": ""}, "has sizes [6]; it should have [2, 3]"),
            Wrong({"if a.size == 0:": "if False:"}, "zero-sized buffer"),
            Wrong({"np.uint32 if a.dtype == bool else ": ""}, "A flag is one byte in NumPy"),
            Wrong({"a.dtype != b.dtype or ": ""}, "should raise ValueError, because the dtypes"),
            Wrong({"SyncLocal(tensors[:1])": "SyncLocal(tensors)"}, "and fetched 2"),
            Wrong(
                {
                    "SHADERS[a.dtype.name]": 'kit.compile_glsl("again", '
                    'MAXIMUM.replace("TYPE", GLSL_TYPES[a.dtype.name]))'
                },
                "ran the shader compiler again",
            ),
            Wrong("def maximum(a, b): return np.maximum(a, b)", "no sequence ran"),
            Wrong(
                {
                    "if a.dtype != b.dtype or a.dtype.name not in SHADERS:": (
                        "if a.size and (a.dtype != b.dtype or a.dtype.name not in SHADERS):"
                    )
                },
                "because the dtypes differ",
            ),
            Wrong({"mgr64 if a.dtype == np.float64 else mgr": "mgr"}, "Use mgr64 for float64"),
        ],
        also_right=[PACKED_FLAGS],
    ),
]
