import nbformat
import pytest

from tensortrail.course import refresh
from tensortrail.system import folders

INFERENCE = folders.notebooks() / "12_xpu_inference.ipynb"
LESSON = folders.notebooks() / "tracks" / "ipex" / "01_ipex.ipynb"


def code_of(lesson):
    return [cell.source for cell in nbformat.read(lesson, 4).cells if cell.cell_type == "code"]


@pytest.mark.slow
@pytest.mark.xdist_group("ipex-step")
def test_lesson_12_gains_an_ipex_step():
    notebook = nbformat.read(INFERENCE, as_version=4)
    proof = """
assert "IPEX" in timings and "compiled" in timings
steps["IPEX"]()
assert "ipex_prepack::" in str(torch.jit.last_executed_optimized_graph())
steps["frozen"]()
assert "ipex_prepack::" not in str(torch.jit.last_executed_optimized_graph())
"""
    notebook.cells.append(nbformat.v4.new_code_cell(proof))
    refresh.execute(notebook)


def test_beside_the_wrong_torch_there_is_a_sentence_and_the_kernel_lives(new_kernel, tmp_path):
    newer = tmp_path / "site" / "torch-2.13.0.dist-info"
    newer.mkdir(parents=True)
    (newer / "METADATA").write_text("Metadata-Version: 2.1\nName: torch\nVersion: 2.13.0\n")
    kernel = new_kernel(PYTHONPATH=str(newer.parent))
    error = kernel.run(code_of(LESSON)[0]).error
    assert "lacks torch 2.8" in error and "it has 2.13" in error and "./lab --track ipex" in error

    step = next(cell for cell in code_of(INFERENCE) if "metadata.version" in cell)
    assert "left out" in kernel.run(step).text
    imported = kernel.run("import sys; print('intel_extension_for_pytorch' in sys.modules)")
    assert imported.text == "False\n"


@pytest.mark.slow
def test_the_old_script_does_what_the_build_says_it_does(new_kernel):
    """The check itself runs it only in float32, on a whole checkpoint."""
    kernel = new_kernel(ONEDNN_MAX_CPU_ISA="AVX2", ATEN_CPU_CAPABILITY="avx2")
    start = """
import importlib, runpy, sys, numpy, torch, intel_extension_for_pytorch as ipex
build = vars(importlib.import_module("tensortrail.content.tracks.ipex.exercises.01_ipex"))
sys.path.insert(0, str(build["PROJECT"]))
sys.dont_write_bytecode = True
def old_script(case):
    sys.argv = ["with_ipex.py", *build["prepare"](".", "old", build[case])]
    runpy.run_path(str(build["PROJECT"] / "with_ipex.py"))
    return numpy.load(sys.argv[3])
"""
    assert not kernel.run(start).error
    assert "Missing key(s)" in kernel.run("old_script('DAMAGED')").error
    if kernel.run("ipex._C.onednn_has_bf16_support()").text == "False":
        assert "pooling forward" in kernel.run("old_script('IN_BFLOAT16')").error

    in_bfloat16 = """
ipex.enable_onednn_fusion(False)  # the graph pass, whose bfloat16 kernels need more than AVX2
got, want = old_script("IN_BFLOAT16"), build["old_maps"](*build["IN_BFLOAT16"][:3])
assert got.dtype == want.dtype and 0.001 < abs(got - want).max() / want.max() < 0.05
"""
    assert not kernel.run(in_bfloat16).error

    why_it_does_not_prepack = """
model = ipex.optimize(torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3)).eval())
old_bias = model.get_parameter("0.bias").data  # kept, or the layer would read freed memory
model.load_state_dict(model.state_dict() | {"0.bias": old_bias + 1})
assert torch.equal(model(torch.zeros(1, 3, 3, 3)).flatten(), old_bias)
"""
    assert not kernel.run(why_it_does_not_prepack).error
