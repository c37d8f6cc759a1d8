import contextlib
import struct
import tempfile
from pathlib import Path

import torch

from tensortrail import open_photo
from tensortrail.exercises import Exercise, Mistake, Stage, refuses, same


def model_outputs():
    yield (torch.tensor([1.5, 2.5]),)
    yield (torch.arange(6.0).view(2, 3).t(),)
    yield (torch.tensor([1.0, 2.0, 3.0], dtype=torch.float64),)
    yield (torch.arange(12).view(3, 4)[1:, ::2],)
    yield (torch.tensor(7.0),)
    yield (torch.empty(0, 3),)
    yield (torch.arange(0.5, 6)[::2],)
    yield (torch.tensor([0.25]).expand(3),)
    for dtype in (torch.float16, torch.bfloat16, torch.uint8, torch.int32, torch.bool):
        yield (torch.tensor([0.1, 2.7]).to(dtype),)


def camera_frames():
    """The buffers are long enough that a stride in bytes is wrong, but not out of bounds."""
    for rows, cols, step in [(2, 2, 8), (2, 2, 12), (3, 2, 16), (1, 3, 12)]:
        yield torch.arange(float(rows * step)).view(torch.uint8), rows, cols, step
    yield torch.arange(0.5, 7).view(torch.uint8), 3, 1, 12  # the last row has no padding
    yield torch.ones(4).view(torch.uint8), 0, 2, 8


def wrap_depth(camera_bytes, rows, cols, step):
    return camera_bytes.view(torch.float32).as_strided([rows, cols], [step // 4, 1])


def call_twice(from_rows, rows):
    """The second call reuses any memory that the first one freed."""
    first = from_rows(rows)
    from_rows([[-1.0] * len(row) for row in rows])
    return first


GIMP = "P6\n# Created by GIMP version 2.10.36 PNM plug-in\n{} {}\n255\n"


@contextlib.contextmanager
def file_with(contents):
    """The path of a file with those bytes, or of a missing one for None."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "image.ppm")
        if contents is not None:
            path.write_bytes(contents)
        yield str(path)


def as_bytes(values, maxval):
    return struct.pack(f">{len(values)}{'B' if maxval < 256 else 'H'}", *values)


def image(layout, width=3, height=2, maxval=255, first=(), more=b""):
    """A case of `reads`. `layout` has a {} for each of the header's numbers."""
    values = torch.randint(maxval + 1, [height * width * 3]).tolist()
    values[: len(first)] = first
    header = layout.format(width, height, maxval)
    return header, as_bytes(values, maxval), more


def reads(read_ppm, header, pixels, after_the_pixels):
    lines = [line.partition("#")[0] for line in header.split("\n")]
    width, height, maxval = map(int, " ".join(lines).split()[1:])
    values = struct.unpack(f">{height * width * 3}{'B' if maxval < 256 else 'H'}", pixels)
    wanted = torch.tensor(values).view(height, width, 3).permute(2, 0, 1) / maxval

    with file_with(header.encode() + pixels + after_the_pixels) as path:
        try:
            result = read_ppm(path)
        except RuntimeError as error:
            raise RuntimeError(str(error).replace(path, "image.ppm")) from None
    with file_with(header.encode() + bytes(len(pixels))) as path:
        read_ppm(path)  # overwrites any buffer that the calls share
    same(result, wanted)
    if not result.is_contiguous():
        raise Mistake(
            f"The values are right, but the strides are {list(result.stride())}. "
            "The result should be contiguous."
        )


def names_the_file(read_ppm, problem, contents):
    with file_with(contents) as path:
        error = refuses(lambda: read_ppm(path), problem, cpp=True)
    if Path(path).name not in str(error):
        message = str(error).partition("\n")[0][:200]
        raise Mistake(
            f"It threw an exception, but the message does not contain the path: {message}\n"
            "If that message is not yours, test for this problem before it is raised."
        )


PLAIN = "P6\n{} {}\n{}\n"


def plain_files():
    yield image(PLAIN, 1, 1, first=[255, 0, 51])
    yield image(PLAIN, 2, 2, first=range(40, 160, 10))
    yield image(PLAIN, 3, 2, first=[200])
    yield image(PLAIN, 127, 150, first=[200])


def other_spacing():
    yield image("P6 {} {} {} ")
    yield image("P6\n{}\n{}\n{}\n")
    yield image("P6\r\n  {}\t{}\r\n\r\n{}\n")
    yield image(PLAIN, first=b"\n \t")
    yield image(PLAIN, first=b"#7\n\x00\r\n\x1a")
    yield image(PLAIN, more=b"P6\n1 1\n255\nabc")


def with_comments():
    yield image(GIMP)
    yield image("P6\n# scan 12\n#\n\n# 300 dpi\n{} {}\n{}\n")
    yield image("P6 {} # wide\n{}# high\n  # 8 bits\n{}\n", first=b"#")
    yield image("P6# no space before me\n{} {}\n{}\n")
    yield image("P6\n#" + " long" * 300 + "\n{} {}\n{}\n")


def other_maxvals():
    yield image(PLAIN, 1, 1, 15, first=[15, 0, 3])
    yield image(PLAIN, 1, 1, 65535, first=[65535, 256, 1])
    for maxval in [1, 254, 256, 1023, 65535]:
        yield image(PLAIN, maxval=maxval)


def short_files():
    yield "its last byte is missing", b"P6\n2 1\n255\nabcde"
    yield "it has one of its two rows", b"P6\n1 2\n255\nabc"
    yield "it has no pixels", b"P6\n1 1\n255\n"
    yield "it ends just after maxval", b"P6\n1 1\n255"
    yield "it has one byte for each value, and needs two", b"P6\n2 1\n65535\nabcdef"
    yield "its header claims 3 TB", b"P6\n1048576 1048576\n255\nabc"
    yield "its last value has one of its two bytes", b"P6\n1 1\n256\n\0a\0b\0"
    yield "its sizes overflow when they are multiplied", b"P6\n4294967296 4294967296\n255\nabc"


def other_bad_files():
    yield "it does not exist", None
    yield "it is empty", b""
    yield "it does not start with P6", b"P3\n1 1\n255\n255 128 0\n"
    yield "it does not start with P6", b"Q6\n1 1\n255\nabc"
    yield "it does not start with P6", b"P5\n1 1\n255\nabc"
    yield "it has a space before P6", b" P6\n1 1\n255\nabc"
    yield "it ends inside the header", b"P6\n1 1\n# cut off"
    yield "its height is not a number", b"P6\n1 high\n255\nabc"
    yield "its width is 0", b"P6\n0 1\n255\nabc"
    yield "its height is 0", b"P6\n1 0\n255\nabc"
    yield "its sizes are negative", b"P6\n-1 -1\n255\nabc"
    yield "its width is negative", b"P6\n-1 1\n255\nabc"
    yield "its height is negative", b"P6\n1 -1\n255\nabc"
    yield "its maxval is 0", b"P6\n1 1\n0\n\0\0\0"
    yield "its maxval is negative", b"P6\n1 1\n-255\nabcdef"
    yield "its maxval is too large", b"P6\n1 1\n65536\nabcdef"


def three_portraits(read_ppm):
    from matplotlib import pyplot

    size = 127, 150
    pixels = open_photo().resize(size).tobytes()
    files = {
        "as from Pillow": PLAIN.format(*size, 255).encode() + pixels,
        "with a comment": GIMP.format(*size).encode() + pixels,
        "two bytes a value": PLAIN.format(*size, 1023).encode()
        + as_bytes([value * 1023 // 255 for value in pixels], 1023),
    }
    _, axes = pyplot.subplots(1, len(files), figsize=(7, 2.8))
    shown = 0
    for axis, (name, contents) in zip(axes, files.items(), strict=True):
        axis.set(title=name, xticks=[], yticks=[], box_aspect=size[1] / size[0])
        try:
            with file_with(contents) as path:
                axis.imshow(read_ppm(path).permute(1, 2, 0).nan_to_num().clamp(0, 1).numpy())
            shown += 1
        except Exception:
            axis.text(0.5, 0.5, "not read yet", ha="center", transform=axis.transAxes)
    if not shown:
        raise Mistake("There is nothing to draw.")
    return f"One portrait in three PPM files. Your reader made an image from {shown} of them."


EXERCISES = [
    Exercise(
        name="to_vector",
        reminder="t may have any dtype and any strides, and a pointer knows nothing about strides.",
        cpp=True,
        cases=model_outputs,
        reference=lambda t: t.float().flatten().tolist(),
    ),
    Exercise(
        name="wrap_depth",
        reminder="step counts bytes, but strides count elements, of 4 bytes each.",
        cpp=True,
        cases=camera_frames,
        reference=wrap_depth,
        memory=True,
    ),
    Exercise(
        name="from_rows",
        cpp=True,
        bug_hunt=True,
        cases=lambda: [
            ([[1.0, 2.0], [3.0, 4.0]],),
            ([[0.1, 1e300, -2.5]],),
            (torch.arange(15.0).view(5, 3).tolist(),),
            ([[0.7]],),
            ([[], []],),
        ],
        use=call_twice,
        reference=lambda rows: torch.tensor(rows, dtype=torch.float64),
        tolerance=0,
    ),
    Exercise(
        name="read_ppm",
        cpp=True,
        use=reads,
        stages=[
            Stage("Pillow's files", plain_files),
            Stage(
                "Other spacing, and extra bytes",
                other_spacing,
                reminder="Exactly one byte follows maxval. The rest is pixels, and perhaps more.",
            ),
            Stage("Comments", with_comments),
            Stage(
                "Any maxval",
                other_maxvals,
                reminder="Divide by maxval. From 256 on, a value is two bytes, the high one first.",
            ),
            Stage("It refuses a file that is too short", short_files, use=names_the_file),
            Stage("It refuses other bad files", other_bad_files, use=names_the_file),
        ],
        picture=three_portraits,
    ),
]
