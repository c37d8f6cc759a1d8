import functools
import math
import numbers
import re
import struct
import tempfile
from pathlib import Path

import numpy
import torch

from tensortrail import CompileError, open_photo, run
from tensortrail.exercises import Exercise, Mistake, Stage, Wrong, executable, same


def tensors_and_indices():
    grid = torch.arange(24).view(4, 6)
    yield grid[:2, :3].clone(), (1, 2)
    yield grid.t(), (4, 1)
    yield grid[1:, 2::2], (2, 1)
    yield grid[1].expand(3, 6), (2, 4)
    yield grid.view(2, 3, 4).permute(2, 0, 1)[1:], (2, 1, 1)
    yield grid[2, 3], ()
    yield torch.zeros(2**24 + 2, dtype=torch.uint8)[1 :: 2**24], (1,)  # too much for float32


def slot_of(t, index):
    return t[index].storage_offset()


def as_an_int(slot_of, t, index):
    if not isinstance(slot := slot_of(t, index), numbers.Integral):
        raise Mistake(f"The result is of type {type(slot).__name__}; it should be an int.")
    return slot


def square_matrices():
    yield (torch.arange(4).view(2, 2),)
    yield (torch.arange(9.0).view(3, 3),)
    yield (torch.arange(12).view(3, 4)[:, :3],)
    yield (torch.arange(16).view(4, 4)[1:, 1:],)
    yield (torch.arange(36).view(6, 6)[::2, 1::2],)
    yield (torch.arange(4).view(2, 2)[1:, 1:],)
    yield (torch.arange(0.5, 5).unfold(0, 3, 1),)
    yield (torch.arange(3)[:, None].expand(3, 3),)


def anti_diagonal(m):
    start = m[0, -1].storage_offset()
    return m.as_strided([len(m)], [m.stride(0) - m.stride(1)], start)


def lists_of_tensors():
    a, b = torch.zeros(4, 4), torch.zeros(4, 4)
    yield ([a],)
    yield ([a[0]],)
    yield ([a, a.t()],)
    yield ([a[0], a[1]],)
    yield ([a, a.detach(), a.view(torch.uint8), a],)
    yield ([a[:0], torch.zeros(0), torch.tensor(0.5, dtype=torch.float64)],)
    yield ([a, b, torch.zeros(3, dtype=torch.int16).expand(5, 3)],)
    yield ([],)


def bytes_held(tensors):
    return sum(storage.nbytes() for storage in {t.untyped_storage() for t in tensors})


def raw_samples():
    for data in [[1, 2], [0, 255, 128, 0], [255, 255, 0, 0, 18, 52], []]:
        yield (torch.tensor(data, dtype=torch.uint8),)
    yield (torch.arange(7, dtype=torch.uint8)[3:],)


# Follows the learner's header, so that errors keep their line numbers.
CALLING = r"""
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <new>

void* operator new(std::size_t bytes) {  // so that an endless loop cannot fill the memory
  if (void* block = bytes < 100'000'000 ? std::malloc(bytes + 1) : nullptr) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t) noexcept { std::free(block); }

int main(int argc, char** argv) {
  std::cout << std::unitbuf;
  std::ifstream file("storage", std::ios::binary);
  const std::vector<unsigned char> storage(std::istreambuf_iterator<char>(file), {});
  std::vector<int64_t> sizes, strides;
  for (int i = 3; i < argc; ++i) (i % 2 ? sizes : strides).push_back(std::atoll(argv[i]));
  // An offset beyond 32 bits is into a huge storage, of which only the end exists.
  const int64_t element_size = std::atoll(argv[1]), offset = std::atoll(argv[2]);
  const auto start = uintptr_t(storage.data()) - (offset >> 32 << 32) * element_size;
  const std::vector<unsigned char> result =
      contiguous_bytes((const unsigned char*)start, element_size, sizes, strides, offset);
  std::ofstream("result", std::ios::binary).write((const char*)result.data(), result.size());
}
"""


@functools.lru_cache(maxsize=1)
def program_for(header):
    if re.search(r'^\s*#\s*include\s*("|<\w+/)', header, re.MULTILINE):
        raise Mistake("It may include only standard headers, so not torch's or your own.")
    try:
        return executable(header + CALLING, ["-D_GLIBCXX_ASSERTIONS"])
    except CompileError as error:
        raise Mistake(
            f"It does not compile without torch: {error.brief}\nIt must include each standard "
            "header that it uses, and define contiguous_bytes as given."
        ) from None


def call(header, storage, element_size, sizes, strides, offset):
    """The bytes that the learner's function returns, and how its program ended."""
    program = program_for(header.read_text("utf-8"))
    dimensions = [n for pair in zip(sizes, strides, strict=True) for n in pair]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "storage").write_bytes(storage)
        (result := Path(folder, "result")).touch()
        ran = run(program, element_size, offset, *dimensions, cwd=folder, timeout=15, check=False)
        return result.read_bytes(), ran


def judge_bytes(header, storage, element_size, sizes, strides, offset, compare):
    """Check how many bytes come back, and then give them to `compare`, as a uint8 tensor."""
    result, ran = call(header, storage, element_size, sizes, strides, offset)
    count = math.prod(sizes)
    try:
        if "Assertion" in ran.err:
            place = "".join(re.findall(r"\nAt line.*\n.*", ran.fault))
            raise Mistake(f"It used an index that is outside a vector.{place}")
        if ran.fault:
            raise Mistake(ran.fault)
        if len(result) != count * element_size:
            raise Mistake(
                f"The length of the result is {len(result)}. It should be {count * element_size}: "
                f"the number of elements, {count}, times the element size, {element_size}."
            )
        if count:
            compare(torch.tensor([*result], dtype=torch.uint8))
    except Mistake:
        print(ran.out[:2000], end="")
        raise


def copies_tensor(header, tensor):
    def compare(result):
        subject = "Read as a tensor, the result"
        same(result.view(tensor.dtype).view(tensor.shape), tensor.contiguous(), subject, 0)

    storage = bytes(tensor.untyped_storage().tolist())
    layout = tensor.shape, tensor.stride(), tensor.storage_offset()
    judge_bytes(header, storage, tensor.element_size(), *layout, compare)


def copies_layout(header, element_size, sizes, strides, offset):
    """For layouts that no tensor has. Each byte of the storage holds its own position."""

    def compare(result):
        steps = [stride * element_size for stride in strides] + [1]
        start = offset % 2**32 * element_size
        wanted = numpy.ndarray([*sizes, element_size], "u1", storage, start, steps)
        subject = "With a last dimension for each element's bytes, the result"
        same(result.view(wanted.shape), torch.from_numpy(wanted.copy()), subject)

    storage = bytes(range(256))
    judge_bytes(header, storage, element_size, sizes, strides, offset, compare)


def byte_vectors():
    values = torch.arange(10, 130, 10, dtype=torch.uint8)
    return [(values[:4].clone(),), (values[::3],), (values[5:8],), (values[3::4],)]


def wide_vectors():
    """The numbers fill their bytes, so that copying part of an element shows."""
    yield (torch.tensor([300, -2, 1000], dtype=torch.int16),)
    yield (torch.arange(1.5, 9)[::2],)
    yield (torch.arange(-4, 4)[3:6],)
    yield ((torch.arange(1, 7, dtype=torch.float64) / 7)[1::2],)
    yield (torch.tensor([1 + 2j, 3.1 - 4j, 5 + 6.1j], dtype=torch.complex128)[::2],)


def matrices():
    grid = torch.arange(12.0).view(3, 4)
    for matrix in [grid, grid.t(), grid[1:, 1::2], grid[1].expand(2, 4), grid[2].unfold(0, 2, 1)]:
        yield (matrix,)


def many_dimensions():
    cube = torch.arange(24, dtype=torch.int16).view(2, 3, 4)
    yield (cube.permute(2, 0, 1),)
    yield (cube[:, None, 1:, ::3].expand(2, 3, 2, 2),)
    yield (cube.view(2, 3, 2, 2).transpose(1, 2),)
    yield (torch.arange(288.0).view(2, 3, 2, 2, 3, 2, 2).permute(4, 0, 6, 2, 1, 5, 3)[1:],)


def one_or_none():
    grid = torch.arange(12.0).view(3, 4)
    empty = [grid[:0], grid[:, :0], torch.empty(0), torch.empty(2, 0, 3)]
    return [(tensor,) for tensor in [grid[2, 1], grid[1:2, 3:], *empty]]


def edited_photographs(header):
    from matplotlib import pyplot

    height, width = 120, 100
    storage = open_photo().resize((width, height)).tobytes()
    last_row = (height - 1) * width
    layouts = {
        "as stored": ([height, width], [width, 1], 0),
        "cropped": ([60, 50], [width, 1], 15 * width + 27),
        "mirrored": ([height, width], [width, -1], width - 1),
        "rotated": ([width, height], [1, -width], last_row),
    }
    _, axes = pyplot.subplots(1, len(layouts), figsize=(8.4, 2.4))
    for axis, (name, (sizes, strides, offset)) in zip(axes, layouts.items(), strict=True):
        result, ran = call(header, storage, 3, sizes, strides, offset)
        if ran.fault:
            raise Mistake(ran.fault)
        length = math.prod(sizes) * 3
        axis.imshow(numpy.frombuffer(result[:length].ljust(length, b"\0"), "u1").reshape(*sizes, 3))
        axis.set(title=name, xlabel=f"strides {strides}\noffset {offset}", xticks=[], yticks=[])
    return (
        "What your function makes from one photograph's bytes, with four descriptions. "
        "It should be the photograph as stored, cropped to the face, mirrored and rotated."
    )


SIGNATURE = """
inline std::vector<unsigned char> contiguous_bytes(
    const unsigned char* storage, int64_t element_size, const std::vector<int64_t>& sizes,
    const std::vector<int64_t>& strides, int64_t offset) {"""

BY_GROWING_A_LIST_OF_SLOTS = """
  std::vector<int64_t> slots = {offset};
  for (int64_t d = 0; d < std::ssize(sizes); ++d) {
    std::vector<int64_t> longer;
    for (int64_t slot : slots) {
      for (int64_t i = 0; i < sizes[d]; ++i) longer.push_back(slot + i * strides[d]);
    }
    slots = longer;
  }
  std::vector<unsigned char> result;
  for (int64_t slot : slots) {
    const unsigned char* element = storage + slot * element_size;
    result.insert(result.end(), element, element + element_size);
  }
  return result;
}
"""

EXERCISES = [
    Exercise(
        name="slot_of",
        reminder="Slots count from the start of the storage, not from the tensor's offset.",
        cases=tensors_and_indices,
        reference=slot_of,
        use=as_an_int,
        hints=[
            "It is the formula above: pair each entry of the index with its stride.",
            "`zip(index, t.stride())` gives the pairs. Do not forget where the tensor starts.",
        ],
        reasoning="""
            The sizes are not needed: they only say which indices are allowed. Code that computes
            `row * width + column` has assumed contiguous strides and an offset of zero.
        """,
        wrong=[
            Wrong("return index[0] * t.shape[1] + index[1]", "is 17; it should be 10"),
            Wrong("return sum(i * s for i, s in zip(index, t.stride()))", "is 14; it should be 22"),
            Wrong(
                "return (t[index].data_ptr() - t.untyped_storage().data_ptr()) / t.itemsize",
                "it should be an int",
            ),
            Wrong(
                """
                steps = torch.tensor(index).float() * torch.tensor(t.stride())
                return int(steps.sum() + t.storage_offset())
                """,
                "it should be 16777217",
            ),
        ],
    ),
    Exercise(
        name="anti_diagonal",
        reminder="m may be a slice, with strides and a storage_offset() of its own.",
        cpp=True,
        cases=square_matrices,
        reference=anti_diagonal,
        memory=True,
        hints=[
            "Each step goes one row down and one column left. How many slots is that?",
            "The first element is `m[0][n - 1]`. Find its slot with the formula, offset included.",
        ],
        reasoning="""
            Down one row is `+stride(0)` and left one column is `-stride(1)`. A stride of `n - 1`
            is the special case of a contiguous matrix. Torch allows no negative strides, which
            is why the exercise restricts them, and why `flip` always copies.
        """,
        wrong=[
            Wrong(
                "int64_t n = m.size(0);\nreturn m.as_strided({n}, {n - 1}, n - 1);",
                "the value 4 at [1]; it should be 5",
            ),
            Wrong(
                """
                int64_t n = m.size(0);
                return m.as_strided({n}, {m.stride(0) - m.stride(1)}, (n - 1) * m.stride(1));
                """,
                "the value 2 at [0]; it should be 7",
            ),
            Wrong("return m.flip({1}).diagonal();", "it should be a view"),
        ],
    ),
    Exercise(
        name="bytes_held",
        reminder="Some of these tensors may be views of one storage, or of a larger one.",
        bug_hunt=True,
        cases=lists_of_tensors,
        reference=bytes_held,
        hints=[
            "Memory belongs to storages, so add up their sizes, and count each only once.",
            "Two tensors share a storage if the *storages'* `data_ptr()` are equal.",
        ],
        reasoning="""
            A tensor keeps its whole storage alive, and many tensors may share one. The
            storage's address identifies it. The tensor's own `data_ptr()` does not, since it
            includes the offset: two rows of one matrix would be counted twice.
        """,
        wrong=[
            Wrong(
                "return sum(t.untyped_storage().nbytes() for t in tensors)",
                "is 128; it should be 64",
            ),
            Wrong(
                """
                sizes = {t.data_ptr(): t.untyped_storage().nbytes() for t in tensors}
                return sum(sizes.values())
                """,
                "is 128; it should be 64",
            ),
            Wrong("return sum(t.nbytes for t in tensors)", "is 16; it should be 64"),
            Wrong(
                """
                bases = {t if t._base is None else t._base for t in tensors}
                return sum(base.untyped_storage().nbytes() for base in bases)
                """,
                "it should be 64",
            ),
        ],
    ),
    Exercise(
        name="decode",
        cpp=True,
        cases=raw_samples,
        reference=lambda raw: struct.unpack(f">{len(raw) // 2}H", bytes(raw.tolist())),
        hints=[
            "Step through the bytes two at a time. The first of each pair is worth 256 times more.",
            "Keep the bytes unsigned: as a `char`, 255 is -1.",
        ],
        reasoning="""
            Arithmetic on single bytes gives the same answer on any processor. Casting the
            pointer to `uint16_t*` reads in the processor's own order, which is the wrong one
            here, and also assumes that the address is even.
        """,
        wrong=[
            Wrong(
                """
                std::vector<uint16_t> words(raw.numel() / 2);
                std::memcpy(words.data(), raw.data_ptr(), raw.nbytes());
                return {words.begin(), words.end()};
                """,
                "is 513; it should be 258",
            ),
            Wrong(
                """
                auto* bytes = static_cast<signed char*>(raw.data_ptr());
                std::vector<int64_t> values;
                for (int64_t i = 0; i < raw.numel(); i += 2) {
                  values.push_back(256 * bytes[i] + bytes[i + 1]);
                }
                return values;
                """,
                "is -1; it should be 255",
            ),
        ],
    ),
    Exercise(
        name="contiguous_bytes",
        cpp=True,
        takes=["file"],
        use=copies_tensor,
        stages=[
            Stage("A vector of bytes", byte_vectors),
            Stage(
                "Any dtype",
                wide_vectors,
                reminder="The stride and the offset count elements, but storage counts bytes.",
            ),
            Stage(
                "Matrices", matrices, reminder="In reading order, the last index changes fastest."
            ),
            Stage("Any number of dimensions", many_dimensions),
            Stage(
                "One element, or none",
                one_or_none,
                reminder="No dimensions means one element. A size of 0 means none.",
            ),
            Stage(
                "More than torch can do",
                lambda: [
                    (3, [2], [2], 1),
                    (1, [4], [-1], 5),
                    (2, [2, 3], [3, -1], 2),
                    (5, [3, 2], [-1, -4], 9),
                    (2, [2], [-1], 2**32 + 3),
                ],
                use=copies_layout,
                reminder="A stride may be negative, and a slot may be too large for an int.",
            ),
        ],
        picture=edited_photographs,
        hints=[
            "For stage 1, start with an empty vector, and `push_back` one byte for each index "
            "`i`. The lesson's formula gives its slot: `offset + i * strides[0]`.",
            "For stage 2, find where a slot starts: at byte `slot * element_size`. An inner loop "
            "copies `element_size` bytes from there. You never need to know the type.",
            "You cannot write one loop for each dimension, as you do not know how many there "
            "are. Write one loop over `n`, the position in reading order, as the lesson did for "
            "`part`. The number of elements is the product of the sizes, starting from 1.",
            "To turn `n` into an index, copy it into `rest`, and go from the last dimension to "
            "the first, with an `int64_t` counter. The index in dimension `d` is "
            "`rest % sizes[d]`. Add that times the stride to the slot, which starts at `offset`. "
            "Then divide `rest` by `sizes[d]`, and go on. Stages 5 and 6 need nothing more.",
        ],
        reasoning="""
            A position in reading order is like a number whose digits are the indices, so `%`
            and `/` take the indices off it, the last one first. The formula turns them into a
            slot. Only the final step deals with bytes, so one function serves every dtype.

            There are no special cases. The product of no sizes is 1, which gives the one element
            of a tensor with no dimensions. A size of 0 makes the count 0, so nothing is ever
            divided by it. Negative strides work because all the arithmetic is signed.

            A recursive function that loops over one dimension is also right, and so is keeping
            a vector of indices and advancing it like a car's mileage counter. Both avoid the
            divisions, which are slow. A fast version would also copy a whole row at once when
            its stride is 1.
        """,
        wrong=[
            Wrong({"slot = offset,": "slot = 0,"}, "the value 10 at [0]; it should be 60"),
            Wrong({"slot * element_size + byte": "slot + byte"}, "storage counts bytes"),
            Wrong(
                {"d = std::ssize(sizes) - 1; d >= 0; --d": "d = 0; d < std::ssize(sizes); ++d"},
                "the value 4 at [0, 1]; it should be 1",
            ),
            Wrong(
                {"int64_t d = std::ssize(sizes) - 1": "size_t d = sizes.size() - 1"},
                "an index that is outside a vector",
            ),
            Wrong({"count = 1;": "count = sizes.empty() ? 0 : 1;"}, "It should be 4"),
            Wrong({"int64_t slot = offset": "int slot = offset"}, "too large for an int"),
        ],
        also_right=[SIGNATURE + BY_GROWING_A_LIST_OF_SLOTS],
    ),
]
