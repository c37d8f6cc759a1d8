"""The projects read a file as Python does, however it was saved."""

import random

import pytest
import torch
from torchvision.transforms.v2 import functional

from tensortrail import open_photo
from tensortrail.cpp import modules
from tensortrail.cpp.building import build
from tensortrail.system import folders

PROJECTS = folders.notebooks() / "projects"
CELL = f"""#include <torch/extension.h>
#include "{PROJECTS}/classifier/files.h"
#include "{PROJECTS}/kompute/files.h"
#include "{PROJECTS}/sentence_search/tokenizer.h"
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{
  m.def("ppm", &read_ppm).def("frame", &read_frame).def("names", &read_names);
  m.def("floats", &read_file<float>);
  m.def("tokens", [](std::string folder, std::string text) {{
    return Tokenizer(folder).tokenize(text);
  }});
}}"""


@pytest.fixture(scope="module")
def readers():
    return modules.load("project_readers", build.module("project_readers", CELL).build().path)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file"):
        (tmp_path / name).write_bytes(content)
        return str(tmp_path / name)

    return save


@pytest.mark.parametrize(
    "header",
    [
        b"P6 2 1 255\n",
        b"P6\n2 1\n255# c\n",
        b"P6\n2 1\n255# c\n\n",
        b"P6# a\n2# b\r1 # c\n# d\n255 ",
        b"P6\r\n2 1\r\n255\r\n",
        b"P6\r\n2 1\r\n255# c\r\n",
        b"P6\r2 1\r255\r",
    ],
)
def test_a_comment_or_a_line_end_shifts_no_pixel(readers, saved, header):
    chance = random.Random(0)
    for _ in range(50):
        pixels = chance.choices(b"\n\r #1\xff", k=6)  # which could be taken for more header
        assert readers.ppm(saved(header + bytes(pixels))).flatten().tolist() == pixels


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"P6 1 1 255 # c\nabc", "more bytes than 1 x 1"),
        (b"P6 1 1 255\n\nabc", "more bytes"),
        (b"P6 1 1 255\nab", "ends before"),
        (b"P6 1 1 255abcd", "no white space"),
        (b"P6 1 1 255# c", "no white space"),
        (b"P3 1 1 255\n1 2 3", "not a binary"),
    ],
)
def test_a_ppm_whose_pixels_cannot_be_placed_is_refused(readers, saved, content, words):
    with pytest.raises(RuntimeError, match=words):
        readers.ppm(saved(content))


@pytest.mark.parametrize("after", [b"\n", b"P6 1 1 255\ndef"])
def test_a_last_newline_or_a_second_image_is_left(readers, saved, after):
    assert readers.ppm(saved(b"P6 1 1 255\nabc" + after)).equal(torch.tensor([[[*b"abc"]]]).byte())


@pytest.mark.parametrize("size", [(224, 224), (224, 300), (235, 235), (512, 301), (40, 30)])
def test_a_photograph_of_any_size_is_resized_and_cut_as_in_python(readers, tmp_path, size):
    (photo := open_photo().resize(size)).save(tmp_path / "photo.ppm")
    resized = functional.resize(photo, 235, functional.InterpolationMode.BICUBIC)
    expected = functional.pil_to_tensor(functional.center_crop(resized, 224)).permute(1, 2, 0)
    torch.testing.assert_close(readers.frame(str(tmp_path / "photo.ppm")), expected, rtol=0, atol=2)


@pytest.mark.parametrize(("end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
@pytest.mark.parametrize("last", [0, 1, 2])
def test_names_keep_nothing_of_their_line_ends(readers, saved, end, encoding, last):
    names = [f"café {number}" for number in range(1000)]
    assert readers.names(saved((end.join(names) + end * last).encode(encoding))) == names


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_the_tokenizers_tables_may_have_either_line_end(readers, saved, tmp_path, end):
    saved(end.join([b"[CLS]", b"[SEP]", b"[UNK]", b"ab", b""]), "vocab.txt")
    saved(b"65\ta" + end, "characters.txt")
    assert readers.tokens(str(tmp_path), "Ab") == [0, 3, 1]


def test_a_raw_file_that_is_cut_inside_a_value_is_refused(readers, saved):
    assert readers.floats(saved(bytes(8))) == [0, 0]
    with pytest.raises(RuntimeError, match="whole number of values"):
        readers.floats(saved(bytes(7)))
