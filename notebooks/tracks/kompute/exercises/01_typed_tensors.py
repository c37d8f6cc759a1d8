from types import SimpleNamespace

import numpy as np

from tensortrail.exercises import Exercise, Mistake, Wrong


def arrays():
    yield (np.float32([1.5, -2]),)
    yield (np.int64([7, -16_777_217]),)
    yield (np.float64([0.1, 1e300]),)
    yield (np.uint32([4_000_000_000]),)
    yield (np.array([True, False, True]),)
    yield (np.arange(6, dtype=np.int32).reshape(2, 3).T,)
    yield (np.array(5, dtype=np.int64),)
    yield (np.int64([-(2**31), 2**31 - 1]),)
    yield (np.int64([1, 2**31]),)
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


def batches():
    yield ([np.float32([2, 3])],)
    yield ([np.float32([2, 3]), np.float32([5, 10])],)
    yield ([np.float32([n, -0.5, n + 1]) for n in range(4)],)


def masks():
    yield [1.0, 2.0, 3.0, 4.0], [True, False, True, False]
    yield [1.5], [False]
    yield [-1.0, 2.5, 3.0], [True, True, True]
    yield [float(n) for n in range(1, 71)], [n % 3 == 0 for n in range(70)]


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
        reference=lambda batches: [batch * batch for batch in batches],
        hints=[
            "16 is 2 squared twice. Which buffer does `t.data()[:] = batch` write to?",
            "Record `OpTensorSyncDevice` in the repeated sequence. Then: what is in `results`?",
        ],
        reasoning="""
            The new batch reached only the host's buffer, so the device squared its old answer
            again. And `results` held views of one buffer, which all show whatever came last.
            With a single batch neither bug appears, which is how such code passes its test.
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
]
