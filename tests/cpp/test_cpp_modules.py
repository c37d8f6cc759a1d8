"""%%cpp_module."""

import pytest
import torch

from tensortrail import CompileError, RunError

pytestmark = pytest.mark.any_torch

COUNTER = "struct Counter { int step() { static int calls = 0; return STEP * ++calls; } };"
BIND_COUNTER = 'py::class_<Counter>(m, "Counter").def(py::init<>()).def("step", &Counter::step);'


def test_a_module_works_on_pythons_own_tensors(cpp_module):
    module = cpp_module("ops", "", 'm.def("row", [](torch::Tensor t) { return t[1]; });')
    x = torch.arange(6).view(2, 3)
    assert module.__name__ == "ops" and module.row(x).data_ptr() == x[1].data_ptr()
    with pytest.raises(IndexError, match="out of range"):
        module.row(x[:1])


def test_an_edit_gives_new_classes_and_old_objects_keep_working(cpp_module):
    def version(name, step):
        return cpp_module(name, COUNTER.replace("STEP", step), BIND_COUNTER).Counter()

    old, new, renamed = version("counting", "1"), version("counting", "10"), version("other", "100")
    assert [old.step(), new.step(), renamed.step()] == [1, 10, 100]
    assert version("counting", "1").step() == 2  # an edit undone
    assert type(new).__module__ == "counting"


def test_an_edit_gives_a_new_submodule(cpp_module):
    """torch::python::bind_module puts its classes in one."""

    def step(size):
        binding = 'auto inner = m.def_submodule("inner");' + BIND_COUNTER.replace("(m,", "(inner,")
        return cpp_module("outer", COUNTER.replace("STEP", size), binding).inner.Counter().step()

    assert [step("1"), step("10")] == [1, 10]


def test_modules_can_share_a_class_as_in_a_plain_build(cpp_module):
    point = "struct Point { int x = 4; };"
    maker = cpp_module("maker", point, 'py::class_<Point>(m, "Point").def(py::init<>());')
    user = cpp_module("user", point, 'm.def("x", [](const Point& p) { return p.x; });')
    assert user.x(maker.Point()) == 4


def test_faults_are_explained(cpp_module, shell):
    with pytest.raises(CompileError, match="^line 3: .*oops"):
        cpp_module("broken", "int x = oops;", "")
    with pytest.raises(RunError, match="did not load: undefined symbol"):
        cpp_module("broken", "int absent();", 'm.def("f", &absent);')
    with pytest.raises(RunError, match="needs PYBIND11_MODULE"):
        shell.run_cell_magic("cpp_module", "broken", "#include <torch/extension.h>\nint x;")
    assert "did not build" in repr(shell.user_ns["broken"])


def operator(cpp_module, name, schema, function):
    library = f'TORCH_LIBRARY(edited, lib) {{ lib.def("{schema}", {function}); }}'
    return cpp_module(name, library, "")


def test_an_edited_operator_replaces_the_old_one(cpp_module):
    x = torch.ones(1)
    first = "f(Tensor x) -> Tensor", "[](at::Tensor x) { return x * 2; }"
    operator(cpp_module, "library", *first)
    kept = torch.ops.edited.f.default
    assert kept(x).item() == 2
    operator(cpp_module, "library", first[0], "[](at::Tensor x) { return x * 3; }")
    assert torch.ops.edited.f(x).item() == kept(x).item() == 3
    second = "f(Tensor x, int n) -> Tensor", "[](at::Tensor x, int64_t n) { return x * n; }"
    with pytest.raises(RunError, match="Remedy: .*restart the kernel"):
        operator(cpp_module, "library", *second)
    with pytest.raises(RunError, match="restart the kernel"):
        operator(cpp_module, "library", second[0], first[1])
    assert not hasattr(torch.ops.edited, "f")
    with pytest.raises(RunError, match="That operator is gone"):
        kept(x)
    operator(cpp_module, "library", second[0].replace("f(", "g("), second[1])
    assert torch.ops.edited.g(x, 5).item() == 5 and not hasattr(torch.ops.edited, "f")
    with pytest.raises(RunError, match="did not load"):
        operator(cpp_module, "library", "f(Tensr x", first[1])
    operator(cpp_module, "library", *first)
    with pytest.raises(RunError, match="(?s)Only a single TORCH_LIBRARY.*TORCH_LIBRARY_FRAGMENT"):
        operator(cpp_module, "second_library", *first)
    assert torch.ops.edited.f(x).item() == kept(x).item() == 2


def test_an_expected_failure_leaves_the_operators(cpp_module):
    library = 'TORCH_LIBRARY(shown, l) { l.def("f() -> float", [] { return 1.0; }); }'
    cpp_module("shown", library, "")
    cpp_module("shown", library.replace("f()", "f("), "", "--expect failure")
    assert torch.ops.shown.f() == 1


def test_a_new_default_reaches_kept_handles_and_a_registered_gradient(cpp_module):
    def define(k):
        kernel = "[](at::Tensor x, double k) { return x * k; }"
        block = f'lib.def("f(Tensor x, float k={k}) -> Tensor").impl("f", c10::kCPU, {kernel});'
        cpp_module("defaults", f"TORCH_LIBRARY(defaults, lib) {{ {block} }}", "")

    define(30)
    packet, overload = torch.ops.defaults.f, torch.ops.defaults.f.default
    torch.library.register_autograd(
        "defaults::f",
        lambda ctx, g: (g * ctx.k, None),
        setup_context=lambda ctx, inputs, output: setattr(ctx, "k", inputs[1]),
    )
    define(10)
    for op in (torch.ops.defaults.f, packet, overload):
        x = torch.ones((), requires_grad=True)
        y = op(x)
        assert y.item() == torch.autograd.grad(y, x)[0].item() == 10


def test_a_rehearsal_that_crashes_keeps_the_kernel_alive(kernel):
    cell = "#include <torch/csrc/stable/library.h>\n"
    cell += 'STABLE_TORCH_LIBRARY(own, m) { m.def("f(Tensor x) -> Tensor"); }'
    kernel.run(f"%%cpp_module first\n{cell}")
    assert "would have killed the kernel" in kernel.run(f"%%cpp_module second\n{cell}").error
    cell = "TORCH_LIBRARY(crash, m) { *(volatile int*)0 = 1; }"
    error = kernel.run(f"%%cpp_module third\n{cell}\nPYBIND11_MODULE(third, m) {{}}").error
    assert "would have killed the kernel: it crashed (SIGSEGV)" in error
    assert kernel.run("1 + 1").text == "2"


def test_an_edited_custom_class_says_what_is_left(cpp_module, capsys):
    cell = """struct Box : torch::CustomClassHolder {};
    TORCH_LIBRARY(boxes, l) {
      l.class_<Box>("Box").def(torch::init<>());
      l.def("f() -> float", [] { return N; });
    }"""
    cpp_module("boxes", cell.replace("N", "1.0"), "")
    with pytest.raises(RunError, match="restart the kernel") as raised:
        cpp_module("boxes", cell.replace("N", "2.0"), "")
    assert "still" not in str(raised.value) and not hasattr(torch.ops.boxes, "f")
    assert "classes and stable operators keep old code" in capsys.readouterr().err


def test_a_kernel_that_was_refused_can_be_corrected_without_a_restart(cpp_module):
    cell = 'TORCH_LIBRARY(slip, l) { l.def("f(Scalar k) -> float", [](KIND) { return 1.0; }); }'
    with pytest.raises(RunError, match="Inferred operator schema"):
        cpp_module("slip", cell.replace("KIND", "double"), "")
    cpp_module("slip", cell.replace("KIND", "const c10::Scalar&"), "")
    assert torch.ops.slip.f(2) == 1


def test_a_registration_that_would_abort_is_refused(cpp_module, capsys):
    old_style = 'static auto ops = torch::RegisterOperators().op("once::f", [] { return N; });'
    cpp_module("once", old_style.replace("N", "1.0"), "")
    with pytest.raises(RunError, match="(?s)would have killed the kernel.*restart"):
        cpp_module("once", old_style.replace("N", "2.0"), "")
    assert "keep old code" in capsys.readouterr().err
    assert torch.ops.once.f() == 1.0
