"""However an answer cell fails, what it made before is never judged or run."""

import json

import pytest

pytestmark = [pytest.mark.any_torch, pytest.mark.long]

BODY = """#include <torch/extension.h>
torch::Tensor centre(torch::Tensor t) { return t - t.mean(); }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("centre", &centre); }"""
MODULE, ASK_MODULE = f"%%cpp_module m\n{BODY}", 'check("00.centre", m.centre)'
FUNCTION, ASK_FUNCTION = "def f(m): return m[:, -1]", 'check("00.last_column", f)'


def status(kernel, ask):
    said = kernel.run(f"from tensortrail import check\n{ask}")
    return said.error or said.text.partition("\n")[0].partition(": ")[2]


@pytest.fixture
def saved(tmp_path, new_kernel):
    """A kernel that JupyterLab started, and a function that saves its notebook."""

    def save(**sources):
        cells = [{"id": id, "cell_type": "code", "source": text} for id, text in sources.items()]
        notebook.write_text(json.dumps({"cells": cells}))

    notebook = tmp_path / "lesson.ipynb"
    return new_kernel(JPY_SESSION_NAME=str(notebook)), save


@pytest.mark.parametrize(
    ("edit", "verdict", "says"),
    [
        (f"using namespace std;\n{MODULE}", "wrong", "Make `%%cpp_module m` the cell's first"),
        (f"#include <vector>\n{MODULE}", "wrong", "Make `%%cpp_module m` the cell's first"),
        (BODY, "wrong", "This is C++"),
        (MODULE.replace("%%cpp_module", "%%cpp_modul"), "wrong", "not found"),
        (MODULE.replace("%%cpp_module", "%%ccp_module"), "wrong", "not found"),
        (MODULE.replace("module m", "module"), "wrong", "NAME"),
        ("#include <vector>", "not checked", ""),
        ("%%cpp\nint main() {}", "not checked", ""),
    ],
)
def test_a_module_is_not_judged_after_its_cell_has_changed(kernel, edit, verdict, says):
    kernel.run(MODULE, cell="answer")
    assert status(kernel, ASK_MODULE) == "right"
    reply = kernel.run(edit, cell="answer")
    assert says in reply.text + reply.error
    assert status(kernel, ASK_MODULE) == verdict


@pytest.mark.parametrize("cell", ["answer", None])
@pytest.mark.parametrize(
    "edit",
    [
        "def f(m): return m[:, -1",
        "def f(m, k=undefined): return m",
        "@undefined\ndef f(m): return m",
        "raise KeyboardInterrupt\ndef f(m): return m",
    ],
)
def test_a_function_is_wrong_while_its_cell_fails(kernel, edit, cell):
    kernel.run(FUNCTION, cell=cell)
    kernel.run(edit, cell=cell)
    assert status(kernel, ASK_FUNCTION) == "wrong"
    kernel.run(FUNCTION, cell=cell)
    assert status(kernel, ASK_FUNCTION) == "right"


def test_a_cell_that_checks_its_own_answer_is_not_blamed_for_its_last_run(kernel):
    kernel.run("def f(m) return m", cell="answer")
    kernel.run("from tensortrail import check")
    assert ": right" in kernel.run(f"{FUNCTION}\n{ASK_FUNCTION}", cell="answer").text


def test_a_renamed_function_and_a_failed_helper_count_but_a_failed_call_does_not(kernel):
    kernel.run("def last(m): return m[:, -1]", cell="helper")
    kernel.run("def f(m): return last(m)", cell="answer")
    kernel.run("f(None)", cell="scratch")
    assert status(kernel, ASK_FUNCTION) == "right"
    kernel.run("def last(m) return m", cell="helper")
    assert status(kernel, ASK_FUNCTION) == "wrong"
    kernel.run(FUNCTION, cell="answer")
    kernel.run("def g(m): return m", cell="answer")
    assert status(kernel, ASK_FUNCTION) == "not checked"


def test_a_module_is_not_judged_on_an_older_version_of_its_header(kernel):
    kernel.run("%%write out/mean.h\n#define MEAN t.mean()", cell="header")
    module = MODULE.replace("t.mean()", "MEAN").replace(
        "torch::T", '#include "out/mean.h"\nat::T', 1
    )
    kernel.run(module, cell="answer")
    assert status(kernel, ASK_MODULE) == "right"
    kernel.run("%%write out/mean.h\n#define MEAN 0", cell="header")
    assert status(kernel, ASK_MODULE) == "not checked"


def test_a_file_counts_only_from_a_cell_that_has_run_well_in_this_kernel(new_kernel):
    cell, ask = "%%write out/view_rule.h\nint x;", 'check("04.view_rule", "out/view_rule.h")'
    (first := new_kernel()).run(cell, cell="answer")
    first.run(cell.replace("%%write", "%%wrte"), cell="answer")
    first.run("from tensortrail import check")
    assert "wrong\nThe cell that writes out/view_rule.h ended in an error" in first.run(ask).text
    assert status(new_kernel(), ask) == "not checked"


def test_a_file_that_was_edited_by_hand_does_not_stop_run_all(kernel):
    cell = "%%write out/hello/main.cpp\nint main() {}"
    kernel.run(cell)
    kernel.run("from pathlib import Path; (file := Path('out/hello/main.cpp')).write_text('mine')")
    reply = kernel.run(cell)
    assert not reply.error and "has your own edits" in reply.text
    assert "rename the file" in kernel.run(f"{cell} // changed").error
    assert kernel.run("file.read_text()").text == "'mine'"


def test_a_reset_under_a_living_kernel_is_noticed(saved):
    kernel, save = saved
    save(answer="def f(m): ...")
    kernel.run(FUNCTION, cell="answer")
    assert status(kernel, ASK_FUNCTION) == "right"  # typed, and not yet saved
    save(answer=FUNCTION)
    assert status(kernel, ASK_FUNCTION) == "right"
    save(answer="def f(m): ...")
    assert status(kernel, ASK_FUNCTION) == "not checked"


def test_after_a_restart_a_missing_name_says_which_cell_to_run(saved):
    kernel, save = saved
    save(a="import os\nfrom tensortrail import check", b=MODULE, c='# Flags\nfast = "-O2"')
    assert "check comes from the cell that starts `import os`" in kernel.run("check()").text
    assert "starts `%%cpp_module m`" in kernel.run("m.centre").text
    assert "starts `# Flags`" in kernel.run('%%cpp --flags "{fast}"\nint main() {}').error
    assert "starts `# Flags`" in kernel.run("%%cpp --in fast\n1").error
    assert kernel.run("unknown").text == ""


def test_outputs_go_with_a_failed_or_interrupted_cell(kernel):
    good = "%%cpp --in n --out n --out y\nint y = ++n;"
    waits = f'{good} puts("now"); for (;;) sleep(1);'
    for edit in (f"{good} return 1;", f"{good} oops", "int y = 2;", waits):
        kernel.run("n = 1")
        kernel.run(good, cell="outputs")
        kernel.run(
            edit, lambda text: "now" in text and kernel.manager.interrupt_kernel(), "outputs"
        )
        reply = kernel.run("y")
        assert "NameError" in reply.error and "ended in an error" in reply.text
        assert kernel.run("n").text == "2"


def test_lesson_07s_gradient_is_checked_without_the_kernel_but_not_on_an_old_one(new_kernel):
    from tensortrail.course import cells, lessons

    found = cells.by_exercise(lessons.find("07").read())
    schema, cpu, gradient = (
        found[f"07.{x}"][0][0].source for x in ("schema", "kernel", "gradient")
    )
    kernel, ask = new_kernel(), 'check("07.gradient", my_setup, my_backward)'
    kernel.run("import torch")
    kernel.run(schema)
    kernel.run(cpu.replace("return out.to", "out.to"), cell="cpu")
    kernel.run(gradient)
    assert status(kernel, ask) == "right"
    kernel.run(cpu.replace("%%cpp_module my_kernel", ""), cell="cpu")
    assert status(kernel, ask) == "wrong"
    assert "Could not run" in kernel.run("torch.ops.mine.softcap(torch.ones(1))").error
