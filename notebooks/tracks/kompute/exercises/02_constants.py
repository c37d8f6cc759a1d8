import struct

import numpy as np

from tensortrail.exercises import Exercise, Mistake, Wrong

LAMP = struct.Struct("<i12x3fI")


def pack_lamp(level, colour, lit):
    return np.frombuffer(LAMP.pack(level, *colour, lit), np.uint32)


def as_the_shader_reads(pack_lamp, level, colour, lit):
    """Padding may hold anything, and any word but zero is true."""
    words = pack_lamp(level, colour, lit)
    if not isinstance(words, np.ndarray) or words.dtype != np.uint32:
        found = words.dtype if isinstance(words, np.ndarray) else type(words).__name__
        raise Mistake(f"It should return a NumPy array of uint32, not {found}.")
    if not LAMP.size <= words.nbytes <= 128:
        raise Mistake(f"It has {words.nbytes} bytes, but the shader's block has {LAMP.size}.")
    level, *colour, lit = LAMP.unpack_from(words.tobytes())
    return {
        "In the shader, level": level,
        "In the shader, colour": np.float32(colour),
        "In the shader, lit": bool(lit),
    }


def dates_and_days():
    for count, days in [(3, 0), (3, 1), (64, 7), (65, 7), (100, -30), (1000, 16_777_217)]:
        yield np.arange(count, dtype=np.int32), days


def signals():
    yield np.float32([0, 0, 1, 0, 0]), 1, 1.0
    yield np.float32([4, 8, 0, -4]), 0, 0.25
    yield np.arange(20, dtype=np.float32), 3, 1 / 7
    yield np.float32([5]), 2, -2.0


def smooth(signal, radius, weight):
    sums = [signal[max(i - radius, 0) : i + radius + 1].sum() for i in range(len(signal))]
    return np.float32(sums) * np.float32(weight)


def moves():
    yield [1.0, 2.0], 0, 2.0, 10.0, 20.0
    yield [1.0, 2.0, 3.0, 4.0], 1, 0.5, -1.0, 0.25
    yield [1.0, 2.0], 5, 3.0, 1.0, 1.0
    yield [float(n) for n in range(200)], 70, -1.0, 0.0, 8.0


def move(xy, first, scale, dx, dy):
    points = np.reshape(xy, (-1, 2))
    points[first:] = scale * points[first:] + (dx, dy)
    return points.ravel().tolist()


EXERCISES = [
    Exercise(
        name="pack_lamp",
        cases=lambda: [
            (3, (1.0, 0.5, 0.25), True),
            (-7, (0.0, 2.0, -1.0), False),
            (16_777_217, (0.1, 0.2, 0.3), True),
        ],
        use=as_the_shader_reads,
        reference=pack_lamp,
        hints=[
            "`level` ends at byte 4 and `colour` starts at byte 16, so three words lie between.",
            "A GLSL bool has four bytes, so make `lit` a `u4`. Finish with `view`, not `astype`.",
        ],
        reasoning="""
            A `vec3` starts on a multiple of 16 but takes only 12 bytes, so `lit` follows it at
            once. Declaring the vector first would have left no gap at all, which is why blocks
            are usually written with their widest members at the top.
        """,
        wrong=[
            Wrong(
                'return np.array([(level, colour, lit)], "i4, 3f4, u4").view(np.uint32)',
                "It has 20 bytes, but the shader's block has 32",
            ),
            Wrong(
                "return np.float32([level, 0, 0, 0, *colour, lit]).view(np.uint32)",
                "level is 1077936128; it should be 3",
            ),
            Wrong(
                "return np.array([level, 0, 0, 0, *colour, lit]).astype(np.uint32)",
                "In the shader, colour has the value",
            ),
            Wrong(
                'return np.array([(level, 0, colour, 0, lit)], "i4, 3u4, 3f4, u4, u4").view("u4")',
                "lit is False; it should be True",
            ),
        ],
    ),
    Exercise(
        name="postpone",
        bug_hunt=True,
        cases=dates_and_days,
        reference=lambda dates, days: dates + np.int32(days),
        hints=[
            "1065353216 is `0x3f800000`. Where have you seen those bytes?",
            "How many runs do `100 // 64` groups make? Round up: `(n + 63) // 64`.",
        ],
        reasoning="""
            The list sent 1.0, whose bits were added as an integer. And one group of 64 never
            reached the last 36 dates. The author's test hid both: 0.0 has the same bits as 0,
            and ten dates gave zero groups, which Kompute takes to mean its default of one group
            for each element. That default is also correct here, but starts 64 times too many runs.
        """,
        wrong=[
            Wrong(
                """
                groups = ((len(dates) + 63) // 64, 1, 1)
                algorithm = mgr.algorithm([mgr.tensor_t(dates)], later, groups, push_consts=[0])
                return run(algorithm, [int(days)])
                """,
                "the value 1065353216 at [0]; it should be 1",
            ),
            Wrong(
                """
                groups = (len(dates) // 64, 1, 1)
                algorithm = mgr.algorithm([mgr.tensor_t(dates)], later, groups, push_consts=[0])
                return run(algorithm, np.int32([days]))
                """,
                "the value 64 at [64]; it should be 71",
            ),
            Wrong(
                """
                groups = (len(dates) // 64 + 1, 1, 1)
                push = np.int32([days])
                return run(mgr.algorithm([mgr.tensor_t(dates)], later, groups, push_consts=push))
                """,
                "the value 1065353216 at [0]; it should be 1",
            ),
        ],
    ),
    Exercise(
        name="smooth",
        cases=signals,
        reference=smooth,
        tolerance=1e-5,
        reminder="Each needs its own type's bits, and `push_consts` must be an array too.",
        hints=[
            "Make two words as you did for `Tone`: a structured array, viewed as `np.uint32`.",
            "Unless `push_consts` is an array too, your words are converted to floats.",
        ],
        reasoning="""
            The structured array is only a way to write an int and a float side by side. Once it
            is viewed as words, Kompute sees two constants of four bytes each, with ids 0 and 1.
            The empty `push_consts` selects the overload that leaves their bits alone.
        """,
        wrong=[
            Wrong(
                "algorithm = mgr.algorithm(tensors, window, spec_consts=[radius, weight])",
                "the value 1 at [0]; it should be 0",
            ),
            Wrong(
                """
                words = np.array([(radius, weight)], "i4, f4").view(np.uint32)
                algorithm = mgr.algorithm(tensors, window, spec_consts=words)
                """,
                "at [0]; it should be 0",
            ),
            Wrong(
                """
                words = np.int32([radius, weight])
                algorithm = mgr.algorithm(tensors, window, (0, 0, 0), words, np.int32([]))
                """,
                "at [1]; it should be 1",
            ),
        ],
    ),
    Exercise(
        name="move",
        cpp=True,
        cases=moves,
        reference=move,
        reminder="The shader reads a uint at byte 0, then floats at bytes 8, 12 and 16.",
        hints=[
            "The members go in the shader's order, not the function's, with a gap after `first`.",
            "`mgr.algorithm<float, Push>({t}, spirv, {}, {}, {push})` reserves room and fills it.",
        ],
        reasoning="""
            C++ aligns two floats on 4 bytes, and GLSL aligns a `vec2` on 8. An unused `uint32_t`
            after `first` does as well as `alignas`. A dispatch that brings no constants uses the
            algorithm's latest. The default of a group for each float is twice too many runs,
            which the shader's test of `length()` makes harmless.
        """,
        wrong=[
            Wrong(
                """
                struct Push { uint32_t first; float dx, dy, scale, spare; };
                auto algorithm =
                    mgr.algorithm<float, Push>({t}, spirv, {}, {}, {{first, dx, dy, scale, 0}});
                mgr.sequence()->record<kp::OpTensorSyncDevice>({t})
                              ->record<kp::OpAlgoDispatch>(algorithm)
                              ->record<kp::OpTensorSyncLocal>({t})->eval();
                return t->vector();
                """,
                "Item 0 of the result is 20.0; it should be 12.0",
            ),
            Wrong(
                """
                std::vector<float> push{float(first), 0, dx, dy, scale};
                auto algorithm = mgr.algorithm({t}, spirv, {}, {}, push);
                mgr.sequence()->record<kp::OpTensorSyncDevice>({t})
                              ->record<kp::OpAlgoDispatch>(algorithm)
                              ->record<kp::OpTensorSyncLocal>({t})->eval();
                return t->vector();
                """,
                "Item 2 of the result is 3.0; it should be 0.5",
            ),
        ],
    ),
]
