import runpy
import struct
from pathlib import Path

import numpy as np

from tensortrail import open_photo
from tensortrail.exercises import Exercise, Mistake, Stage, Wrong, same

_TOOLS = runpy.run_path(str(Path(__file__).with_name("watching.py")))
watching, danger_of = _TOOLS["watching"], _TOOLS["danger_of"]
borrows_a_buffer = _TOOLS["borrows_a_buffer"]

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
    yield np.arange(1024, dtype=np.int32), 2
    yield np.int32([-5]), 1


def with_few_groups(postpone, dates, days):
    wanted, needed = dates + np.int32(days), (len(dates) + 63) // 64
    with watching() as work:
        same(postpone(dates, days), wanted)
    if not work.dispatches:
        raise Mistake("The dates are right, but no shader ran. Dispatch `later`.")
    # Only for the longest cases, so that wrong dates are reported first.
    asked = sum(dispatch.group_count for dispatch in work.dispatches)
    if len(dates) >= 1000 and asked > needed:
        raise Mistake(
            f"The dates are right, but it starts {asked} workgroups of 64 invocations, where "
            f"{needed} cover {len(dates)} dates. If you give no count, or 0, Kompute starts a "
            "group for each element."
        )


def signals():
    yield np.float32([0, 0, 1, 0, 0]), 1, 1.0
    yield np.float32([4, 8, 0, -4]), 0, 0.25
    yield np.arange(20, dtype=np.float32), 3, 1 / 7
    yield np.float32([5]), 2, -2.0


def specializes_both(smooth, signal, radius, weight):
    sums = [signal[max(i - radius, 0) : i + radius + 1].sum() for i in range(len(signal))]
    with watching() as work:
        same(smooth(signal, radius, weight), np.float32(sums) * np.float32(weight), tolerance=1e-5)
    given = work.dispatches[-1].constants.get("spec_consts", []) if work.dispatches else []
    words = given if isinstance(given, np.ndarray) else np.float32(given)
    if weight != 1 and struct.pack("<f", weight) not in words.tobytes():
        raise Mistake("The values are right, but `weight` is not a constant of the algorithm.")


def moves():
    yield [1.0, 2.0], 0, 2.0, 10.0, 20.0
    yield [1.0, 2.0, 3.0, 4.0], 1, 0.5, -1.0, 0.25
    yield [1.0, 2.0], 5, 3.0, 1.0, 1.0
    yield [float(n) for n in range(200)], 70, -1.0, 0.0, 8.0


def move(xy, first, scale, dx, dy):
    points = np.reshape(xy, (-1, 2))
    points[first:] = scale * points[first:] + (dx, dy)
    return points.ravel().tolist()


def spotlit(photo, centre, radius, tint, block):
    y, x = np.indices(photo.shape[:2])
    lit = np.hypot(x - centre[0], y - centre[1]) < radius
    squares = photo[y // block * block, x // block * block]
    return np.where(lit[..., None], photo, squares * np.float32(tint))


def noise(height, width):
    return np.random.default_rng(height * width).random((height, width, 3), np.float32)


def sliders(centre=(-1, -1), radius=0.0, tint=(0.5, 0.25, 0.75), block=1):
    """No radius in the cases is near a pixel's distance, so rounding decides nothing."""
    return {"centre": centre, "radius": radius, "tint": tint, "block": block}


def tints():
    yield noise(16, 32), [sliders(), sliders(tint=(0.1, 1.0, 0.0)), sliders(tint=(2, 1, 3))]


def circles():
    places = [((20, 6), 4.5), ((3, 12), 1.2), ((-4, -2), 9.5), ((35, 18), 7.5), ((5, 5), 0.0)]
    yield noise(16, 32), [sliders(*place) for place in [*places, ((0, 0), 100), ((65_540, 3), 9.5)]]


def squares():
    yield noise(32, 16), [sliders(block=4), *(sliders((9, 14), 6.5, block=n) for n in (3, 5, 40))]


def sizes():
    yield noise(5, 11), [sliders((8, 1), 2.5, block=2)]
    yield noise(1, 1), [sliders(), sliders((0, 0), 0.5)]
    yield noise(35, 19).transpose(1, 0, 2), [sliders((30, 15), 7.5, block=3)]
    yield noise(261, 301), [sliders((280, 240), 40.5, block=7)]


def bad_inputs():
    yield "the photo is float64", np.zeros((16, 16, 3)), None
    yield "the photo is uint8", np.zeros((16, 16, 3), np.uint8), None
    yield "the photo has no channels", np.zeros((16, 3), np.float32), None
    yield "the photo has four channels", np.zeros((16, 16, 4), np.float32), None
    yield "the photo is int32", np.zeros((16, 16, 3), np.int32), None
    yield "the photo has one channel", np.zeros((16, 16, 1), np.float32), None
    yield "the photo has four dimensions", np.zeros((16, 16, 3, 3), np.float32), None
    yield "block is 0", noise(16, 16), 0
    yield "block is negative", noise(16, 16), -2


def first_try_apart(photo):
    """What to do before each dispatch, so that a wrong answer cannot crash the kernel."""
    pixels, tried = photo[..., 0].size, []

    def before(dispatch):
        if pixels > 65_535 and 16 * dispatch.group_count > pixels:
            raise Mistake(
                f"It starts {dispatch.group_count:,} workgroups for {pixels:,} pixels. Set the "
                "size of a group in the shader, and give `algorithm` the number of groups."
            )
        if not tried and (danger := danger_of(dispatch)):
            raise Mistake(danger)
        tried.append(dispatch)

    return before


def compare(picture, photo, setting):
    call = ", ".join(f"{name}={value}" for name, value in setting.items())
    if borrows_a_buffer(picture):
        raise Mistake(
            "The picture is a view of a tensor's host buffer, which the next call may overwrite. "
            "Return a copy."
        )
    try:
        same(picture, spotlit(photo, **setting), "the picture")
    except Mistake as mistake:  # without its drawings, which are too large to read
        raise Mistake(f"With {call}, {mistake}") from None


def filters(kind, photo, settings):
    with watching(first_try_apart(photo)) as work:
        light, pictures = kind(photo), []
        for setting in settings:
            work.reset()
            compare(picture := light(**setting), photo, setting)
            if any(np.shares_memory(picture, earlier) for earlier in pictures):
                raise Mistake("Two calls returned the same memory. Each needs a new array.")
            pictures.append(picture)
            if not any(each.push or "push_consts" in each.constants for each in work.dispatches):
                raise Mistake(
                    "The picture is right, but the call made no dispatch with push constants."
                )


def refuses(kind, problem, photo, block):
    def stop(_):
        raise Mistake(f"It should raise ValueError, because {problem}. But it made a dispatch.")

    try:
        with watching(stop):
            light = kind(photo)
            if block is not None:
                light(**sliders(block=block))
    except ValueError:
        return
    except Mistake:
        raise
    except Exception as error:
        found = f"it raised {type(error).__name__}: {error}"
    else:
        found = "it raised nothing."
    raise Mistake(f"It should raise ValueError, because {problem}. But {found}")


def is_ready_for_a_slider(kind, photo, other_photo):
    with watching() as work:
        light = kind(photo)
        light(**sliders())
        work.reset()
        kind(other_photo)(**sliders())
        if work.compiled:
            raise Mistake(
                "A second photo ran the shader compiler again. Compile once, outside the class, "
                "and pass the width and height as constants."
            )
        work.reset()
        picture = light(**(setting := sliders((9, 4), 3.5, (0.9, 0.8, 0.1), 2)))
    try:
        compare(picture, photo, setting)
    except Mistake as mistake:
        raise Mistake(f"A second Spotlight disturbed the first. {mistake}") from None
    if work.algorithms or work.compiled:
        raise Mistake("A call built a new algorithm. Build it once, in `__init__`.")
    if work.sent or work.fetched > 1:
        raise Mistake(
            f"Tensors that one call sent to the device: {work.sent}. Tensors that it fetched: "
            f"{work.fetched}. Send the photo once, in `__init__`, and fetch only the result."
        )


def three_spotlights(kind):
    from matplotlib import pyplot

    def pictures_of(image):
        photo, unit = np.asarray(image, np.float32) / 255, image.width // 128
        settings = [
            sliders((66 * unit, 50 * unit), 40 * unit + 0.5, (0.35, 0.35, 0.35), 1),
            sliders((66 * unit, 50 * unit), 30 * unit + 0.5, (0.4, 0.7, 1.0), 5 * unit),
            sliders((-10 * unit, 75 * unit), 76 * unit + 0.5, (1.0, 0.6, 0.2), 8 * unit),
        ]
        with watching(first_try_apart(photo)):
            light = kind(photo)
            return [(each, np.clip(light(**each), 0, 1).reshape(photo.shape)) for each in settings]

    try:
        pictures = pictures_of(open_photo())
    except Mistake:  # an answer that has not reached stage 4 can still show a small photo
        pictures = pictures_of(open_photo().resize((128, 144)))
    _, axes = pyplot.subplots(1, len(pictures), figsize=(7, 2.8))
    for axis, (setting, picture) in zip(axes, pictures, strict=True):
        axis.imshow(picture)
        axis.set(xticks=[], yticks=[])
        title = "centre {centre}, block {block}\ntint {tint}".format(**setting)
        axis.set_title(title, fontsize=8)
    return (
        "Your filter on a portrait, with three settings: a circle on the face with the rest dark, "
        "a smaller circle among blue squares, and a circle from the left among orange squares."
    )


EVERYTHING_PUSHED = '''
import struct

spotlight = kit.compile_glsl("spotlight", """
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Out { float result[]; };
layout(binding = 1) buffer In { float photo[]; };
layout(push_constant) uniform Push { int width; ivec2 centre; float radius; vec3 tint; int block; };

void main() {
  int i = int(gl_GlobalInvocationID.x);   // one channel of one pixel
  if (i >= result.length()) return;
  ivec2 p = ivec2(i / 3 % width, i / 3 / width), corner = p - p % block;
  if (length(vec2(p - centre)) < radius) result[i] = photo[i];
  else result[i] = tint[i % 3] * photo[3 * (corner.y * width + corner.x) + i % 3];
}
""")
LAYOUT = struct.Struct("<i 4x 2i f 12x 3f i")  # x is a byte of padding


class Spotlight:
    def __init__(self, photo):
        if photo.dtype != np.float32 or photo.ndim != 3 or photo.shape[2] != 3:
            raise ValueError("expected a float32 photo of sizes [height, width, 3]")
        self.shape, self.tensors = photo.shape, [mgr.tensor_t(photo), mgr.tensor_t(photo)]
        groups, space = ((photo.size + 63) // 64, 1, 1), [0] * (LAYOUT.size // 4)
        self.algorithm = mgr.algorithm(self.tensors, spotlight, groups, push_consts=space)
        mgr.sequence().eval(kp.OpTensorSyncDevice(self.tensors))

    def __call__(self, centre, radius, tint, block):
        if block < 1:
            raise ValueError("block must be at least 1")
        packed = LAYOUT.pack(self.shape[1], *centre, radius, *tint, block)
        mgr.sequence().eval(kp.OpAlgoDispatch(self.algorithm, np.frombuffer(packed, np.uint32)))
        mgr.sequence().eval(kp.OpTensorSyncLocal(self.tensors[:1]))
        return self.tensors[0].data().reshape(self.shape).copy()
'''

EXERCISES = [
    Exercise(
        name="pack_lamp",
        cases=lambda: [
            (3, (1.0, 0.5, 0.25), True),
            (-7, (0.0, 2.0, -1.0), False),
            (16_777_217, (0.1, 0.2, 0.3), True),
            (0, (1, 0, 2), False),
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
            Wrong(
                """
                words = np.array(colour)
                words = words.astype(f"{words.dtype.kind}4").view(np.int32)
                return np.int32([level, 0, 0, 0, *words, lit]).view(np.uint32)
                """,
                "In the shader, colour has the value",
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
            algorithm's latest. By default there is an invocation for each float, which is twice
            too many, and the shader's test of `length()` makes the extra ones harmless.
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
    Exercise(
        name="postpone",
        bug_hunt=True,
        cases=dates_and_days,
        use=with_few_groups,
        hints=[
            "1065353216 is `0x3f800000`. Where have you seen those bytes?",
            "How many invocations do `100 // 64` groups make? Round up: `(n + 63) // 64`.",
        ],
        reasoning="""
            The list sent 1.0, whose bits were added as an integer. And one group of 64 never
            reached the last 36 dates. The author's test hid both: 0.0 has the same bits as 0,
            and ten dates gave zero groups, which Kompute takes to mean its default of one group
            for each element. That default gives the right dates, but starts 64 times too many
            invocations, and is over some devices' limit beyond 65,535 dates.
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
            Wrong({"later, groups,": "later,"}, "starts 1000 workgroups of 64 invocations"),
            Wrong({"(len(dates) + 63) // 64": "len(dates)"}, "where 16 cover 1000 dates"),
            Wrong("return dates + np.int32(days)", "no shader ran"),
            Wrong({"(len(dates) + 63) // 64": "len(dates) // 64 + 1"}, "where 16 cover 1024 dates"),
        ],
    ),
    Exercise(
        name="smooth",
        cases=signals,
        use=specializes_both,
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
            Wrong(
                {
                    "(radius, weight)]": "(radius, 1)]",
                    "    algorithm = ": "    tensors[0].data()[:] *= weight\n    algorithm = ",
                },
                "not a constant of the algorithm",
            ),
        ],
    ),
    Exercise(
        name="spotlight",
        use=filters,
        stages=[
            Stage(
                "Tint",
                tints,
                reminder="Compare your struct with `kit.offsets`, and both reserve and send it as "
                "uint32 words. With `spec_consts`, `push_consts` must be an array too.",
            ),
            Stage(
                "The circle",
                circles,
                reminder="A place is [row, column, channel], but `centre` is x, then y. It can be "
                "negative, so use `ivec2`.",
            ),
            Stage(
                "Squares",
                squares,
                reminder="`p / block` must divide integers, and only outside the circle.",
            ),
            Stage(
                "Any size",
                sizes,
                reminder="Round the number of groups up, and test both x and y in the shader.",
            ),
            Stage("Bad inputs", bad_inputs, use=refuses),
            Stage(
                "Ready for a slider",
                lambda: [(noise(16, 32), noise(48, 16))],
                use=is_ready_for_a_slider,
            ),
        ],
        picture=three_spotlights,
        hints=[
            "Start from the `who` shader, with groups of 8 by 8, and two float buffers. Each "
            "invocation loops over the three channels of its pixel. `__init__(self, photo)` builds "
            "the algorithm, and `__call__(self, centre, radius, tint, block)` dispatches it.",
            "In the order `vec3 tint; float radius; ivec2 centre; uint block;` the block has no "
            "gaps. Make a structured dtype in the same order, as for `Tone`.",
            "The width and height can be two more push constants, or specialization constants. "
            "For those, give `spec_consts` and `push_consts` as arrays, or they become floats.",
            "`distance(vec2(p), vec2(centre)) < radius` converts both points before it subtracts. "
            "`p / block * block` works on a whole `uvec2`.",
            "Record `OpTensorSyncDevice` only in `__init__`. A call records a new dispatch, and "
            "`OpTensorSyncLocal` of the result alone.",
        ],
        reasoning="""
            How often a number changes decides where it enters the shader. The rule of the filter
            is in the text, which is compiled once. The width and height are fixed for a photo, so
            they are specialization constants. The sliders are push constants. Moving one sends 28
            bytes to the device, where the photo already is.

            The block starts with its widest member, and `radius` fills the four bytes after the
            `vec3`, so no padding is needed. The result has a tensor of its own, because an
            invocation reads a pixel that belongs to another, and they run in no fixed order.

            It is also right to push the width, to pad a block in another order, and to use one
            row of groups with an invocation for each channel, as the other answer does. But one
            row of 65,535 groups of 64 covers only 1.4 million pixels, and a grid covers far more.
        """,
        wrong=[
            Wrong({"if (p.x >= WIDTH || p.y >= HEIGHT) return;": ""}, "writes past the end"),
            Wrong({" || p.y >= HEIGHT": ""}, "writes past the end"),
            Wrong({"groups, size, space": "groups, size, list(space)"}, "✗ Tint"),
            Wrong({"vec3 tint; float radius;": "float radius; vec3 tint;"}, "✗ Tint"),
            Wrong({".reshape(self.shape).copy()": ".reshape(self.shape)"}, "Return a copy"),
            Wrong({"ivec2 centre": "uvec2 centre"}, "With centre=(-4, -2)"),
            Wrong({"vec2(centre)": "vec2(centre.yx)"}, "✗ The circle"),
            Wrong({'("block", "u4")': '("block", "f4")'}, "✗ Tint"),
            Wrong({"lit ? p : p / block": "p / block"}, "✗ Squares"),
            Wrong({"(width + 7) // 8": "max(width // 8, 1)"}, "✗ Any size"),
            Wrong(
                {"((width + 7) // 8, (height + 7) // 8, 1)": "(width, height, 1)"},
                "78,561 workgroups for 78,561 pixels",
            ),
            Wrong({"photo.dtype != np.float32 or ": ""}, "because the photo is float64"),
            Wrong({"if block < 1:": "if False:"}, "because block is 0"),
            Wrong(
                {"SyncLocal([self.result])": "SyncLocal(self.algorithm.get_tensors())"},
                "Tensors that it fetched: 2",
            ),
            Wrong(
                {
                    "distance(vec2(p), vec2(centre)) < radius;": (
                        "d.x * d.x + d.y * d.y < radius * radius;"
                    ),
                    "  bool lit": "  ivec2 d = ivec2(p) - centre;\n  bool lit",
                },
                "With centre=(65540, 3)",
            ),
        ],
        also_right=[EVERYTHING_PUSHED],
    ),
]
