"""show() draws what torch reads."""

import itertools
import random
import re
import subprocess
import sys
import weakref
from xml.etree import ElementTree

import numpy
import pytest
import torch
from strategies import random_view
from torch._subclasses import FakeTensorMode

from tensortrail import UsageError, show
from tensortrail.draw import bars, layout, views
from tensortrail.draw.picture import draw

pytestmark = pytest.mark.any_torch


def arrange(*tensors, with_bytes=False):
    return layout.arrange([views.of(t, f"t{n}") for n, t in enumerate(tensors)], with_bytes)


def drawn_boxes(svg):
    """Each coloured box of the SVG itself, as (colour, slot, value)."""
    parts = list(ElementTree.fromstring(svg).find("{*}g"))
    return [
        (box.get("fill"), int(slot.text), value.text)
        for box, slot, value in zip(parts, parts[1:], parts[2:], strict=False)
        if box.get("fill")
    ]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("longest", [4, 15])
def test_the_cell_drawn_for_each_index_is_the_one_torch_reads(seed, longest):
    rng = random.Random(seed)
    for _ in range(25):
        tensor = random_view(rng, longest=longest)  # its values are their own slot numbers
        [group] = arrange(tensor)
        cells = group.grids[0].cells()
        assert bool(cells) == bool(tensor.numel())
        assert all(int(c.value) == c.slot == tensor[c.place].item() for c in cells)
        for slot in filter(None, group.slots):
            assert int(slot.value) == slot.number
            readers = (tensor == slot.number).nonzero().tolist()
            assert bool(slot.readers[0]) == bool(readers)
            if readers:
                label = slot.readers[0].replace(":", "0").rstrip("+")
                assert [int(i) for i in re.findall(r"\d+", label)] in readers
                assert (len(readers) > 1) == bool(re.search("[:+]", slot.readers[0]))
        boxes = drawn_boxes(draw([tensor], ["t"]).svg)
        assert [(slot, value) for _, slot, value in boxes[: len(cells)]] == [
            (cell.slot, cell.value) for cell in cells
        ]
        assert len({slot for _, slot, _ in boxes}) == len({box[:2] for box in boxes})


def test_a_small_tensor_is_drawn_whole_and_in_order():
    tensor = torch.arange(24).view(2, 3, 2, 2).contiguous(memory_format=torch.channels_last)
    [group] = arrange(tensor)
    indices = [cell.place for cell in group.grids[0].cells()]
    assert indices == list(itertools.product(*map(range, tensor.shape)))
    assert [int(slot.value) for slot in group.slots] == tensor.permute(
        0, 2, 3, 1
    ).flatten().tolist()
    assert "channels-last" in group.grids[0].facts[0]


def test_numpy_views_may_run_backwards():
    array = numpy.arange(12).reshape(3, 4)[::-1, 3:0:-2]
    [group] = arrange(array)
    assert [(c.slot, int(c.value)) for c in group.grids[0].cells()] == [(n, n) for n in array.flat]
    assert group.slots[11].readers == ["[0,0]"] and group.slots[10].readers == [""]


def test_shared_memory_is_one_strip_even_across_storages():
    array = numpy.arange(6, dtype="float32")
    a, b = torch.from_numpy(array[:2]), torch.from_numpy(array[4:])
    assert [len(group.grids) for group in arrange(a, b, a.clone(), array)] == [3, 1]
    assert len(arrange(torch.empty(0), torch.empty(0))) == 2


def test_bytes_are_the_real_ones_and_two_types_share_them():
    tensor = torch.tensor([1.0, -2.0])
    [group] = arrange(tensor, with_bytes=True)
    assert [slot.hex for slot in group.slots] == ["00 00 80 3f", "00 00 00 c0"]
    [group] = arrange(tensor, tensor.view(torch.uint8)[3:])
    assert [slot.hex for slot in group.slots][2:4] == ["80", "3f"]
    assert [slot.readers for slot in group.slots][3:5] == [["·", "[0]"], ["[1]", "[1]"]]


@pytest.mark.parametrize(
    ("tensor", "text"),
    [
        (torch.tensor([True]), "True"),
        (torch.tensor([1.5], dtype=torch.bfloat16, requires_grad=True), "1.5"),
        (torch.tensor([float("nan"), -float("inf")]), "nan -inf"),
        (torch.tensor([1 + 2j]).conj(), "1-2j"),
        (torch.tensor([2**62 + 1]), str(2**62 + 1)),
        (torch.empty(2, device="meta"), "? ?"),
        (torch.tensor(3), "sizes []"),
    ],
)
def test_unusual_values_are_legible(tensor, text):
    assert text in draw([tensor], ["t"]).text


def test_a_huge_tensor_gives_a_small_picture():
    picture = draw([torch.zeros(1000, 1000).expand(10**6, 50, 7, 1000, 1000)], ["t"])
    assert len(picture.svg) < 40_000 and "…" in picture.text


def test_drawing_leaves_the_tensor_as_it_was():
    tensor = torch.ones(2)
    picture, alive = draw([tensor], ["t"]), weakref.ref(tensor)
    assert tensor.resize_(100).numel() == 100
    del tensor
    assert alive() is None and picture.text


def test_names_come_from_the_call_and_stay_text(shell, capsys):
    shell.user_ns.update(show=show, a=torch.eye(2))
    shell.run_cell("show(a, a.t())")
    assert "storage shared by a, a.t():" in capsys.readouterr().out
    name = "<script>&</script>"
    assert name in "".join(ElementTree.fromstring(draw([torch.eye(2)], [name]).svg).itertext())


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("a\0b\x1b", r"a\x00b\x1b"),
        ("a\r\n\tb\x85", r"a\r\n\tb\x85"),
        ("a\ud800\uffff", r"a\ud800\uffff"),
        ("é\xa0× 猫🐈", "é\xa0× 猫🐈"),
    ],
)
def test_any_name_gives_a_valid_picture(name, written):
    picture, table = draw([torch.eye(2)], [name]), ([(name, [1.0], (1, 1, 1))], [name])
    for svg, text in [(picture.svg, picture.text), (bars.svg(*table), bars.text(*table))]:
        labels = ElementTree.fromstring(svg.encode()).findall(".//{*}text")
        assert written in [label.text for label in labels] and written in text
    with pytest.raises(UsageError, match=re.escape(written)):
        draw([1], [name])


@pytest.mark.filterwarnings("ignore:The PyTorch API of MaskedTensors")
@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_a_masked_element_is_hidden_in_the_grid_but_is_still_in_memory(library):
    data = torch.tensor([[5, 6], [7, 8]])
    if library == "numpy":
        masked = numpy.ma.masked_equal(data.numpy(), 6).T
    else:
        masked = torch.masked.masked_tensor(data.t(), data.t() != 6)
    [group] = arrange(masked)
    assert [cell.value for cell in group.grids[0].cells()] == ["5", "7", "--", "8"]
    assert [slot.value for slot in group.slots] == ["5", "6", "7", "8"]
    assert "-- is masked" in group.grids[0].facts[0]


def test_masked_arrays_of_every_form_are_drawn():
    array = numpy.arange(3)
    [group] = arrange(numpy.ma.array(array)[1:], array)
    assert [cell.value for cell in group.grids[0].cells()] == ["1", "2"]
    assert [cell.value for cell in arrange(numpy.ma.masked)[0].grids[0].cells()] == ["--"]


@pytest.mark.filterwarnings("error")
def test_a_fake_tensor_has_a_layout_and_no_values():
    real = torch.arange(6).view(2, 3)
    outside = draw([real], ["t"])
    with FakeTensorMode() as mode:
        fake = mode.from_tensor(real)
        shared, apart = arrange(fake, fake.t(), fake.clone())
        assert draw([real], ["t"]) == outside
    assert [len(shared.grids), len(apart.grids)] == [2, 1]
    assert shared.grids[1].facts[0] == "int64, not contiguous, fake"
    assert [(c.slot, c.value) for c in shared.grids[1].cells()] == [
        (slot, "?") for slot in (0, 3, 1, 4, 2, 5)
    ]


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize(
    "dtype",
    sorted({d for d in vars(torch).values() if isinstance(d, torch.dtype)}, key=str),
    ids=str,
)
def test_every_dtype_is_drawn_or_refused_by_name(dtype):
    tensor = torch.full([16], 1, dtype=torch.uint8).view(dtype)
    try:
        first = None if "q" in str(dtype) else tensor[0].item()
    except RuntimeError:
        first = None
    if first is None:
        with pytest.raises(UsageError, match=f"dtype {dtype}.*view"):
            show(tensor)
        tensor, first = tensor.view(torch.uint8), 1
    assert arrange(tensor)[0].grids[0].cells()[0].value == layout.format_value(first)


def test_a_subclass_that_leaves_operators_alone_is_drawn_as_a_tensor():
    class Tagged(torch.Tensor):
        pass

    tensor = torch.eye(2)
    for subclass in (tensor.as_subclass(Tagged), torch.nn.Parameter(tensor)):
        assert draw([subclass], ["t"]) == draw([tensor], ["t"])


class Wrapper(torch.Tensor):
    def __new__(cls, size):
        return torch.Tensor._make_wrapper_subclass(cls, [size])

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return NotImplemented


def symbolic():
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    return FakeTensorMode(shape_env=ShapeEnv()).from_tensor(torch.eye(3), static_shapes=False)


def on_the_lazy_device():
    from torch._lazy import ts_backend

    ts_backend.init()
    return torch.ones(2, device="lazy")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: show(), "1 to 12"),
        (lambda: show([1, 2]), "is of type list"),
        (lambda: show(torch.eye(2).to_sparse()), "sparse_coo"),
        (lambda: show(torch.eye(2), names=["a", "b"]), "a name for each tensor: 1, not 2"),
        (lambda: show(3), "is of type int"),
        (lambda: show(numpy.uint8(3)), "is a uint8 scalar"),
        (lambda: show(numpy.array(["abc"])), "an array of strings"),
        (lambda: show(numpy.ma.array([None])), "an array of dtype object"),
        (lambda: show(numpy.zeros(1, "M8[s]")), "dtype datetime64"),
        (lambda: show(torch.nn.LazyLinear(2).weight), "UninitializedParameter.*first called"),
        (lambda: show(torch.nn.LazyBatchNorm1d().running_mean), "UninitializedBuffer"),
        (lambda: show(Wrapper(2)), "type Wrapper, a subclass"),
        (lambda: show(Wrapper(0)), "type Wrapper, a subclass"),
        (lambda: show(torch._efficientzerotensor(2)), "no memory of its own"),
        (lambda: torch.vmap(show)(torch.eye(2)), "inside vmap"),
        (lambda: torch.func.grad(show)(torch.eye(2)), "inside vmap, grad"),
        (lambda: torch.func.functionalize(show)(torch.eye(2)), "other transforms"),
        (lambda: show(symbolic()), "symbolic sizes"),
        (lambda: show(on_the_lazy_device()), "on the lazy device"),
    ],
)
def test_what_cannot_be_drawn_is_explained(call, words):
    with pytest.raises(UsageError, match=words):
        call()


def test_arrays_are_drawn_without_torch():
    code = "import sys, numpy, tensortrail; tensortrail.show(numpy.eye(2)); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "strides [2, 1]" in printed and "torch" not in printed.split()


def test_a_tensor_may_have_more_dimensions_than_an_array():
    tensor = torch.arange(6).view(2, 3, *[1] * 68)
    assert f"{[1, 2, *[0] * 66]} 5" in draw([tensor], ["x"]).text
