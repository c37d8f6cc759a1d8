"""Kernels in .sycl files, and kernels of one name in one process."""

import subprocess
from pathlib import Path

import pytest

from tensortrail import CompileError, RunError, UsageError

FILL = """#include <sycl/sycl.hpp>
#include "value.h"
void fill(sycl::queue& queue, float* data) {
  queue.parallel_for(3, [=](sycl::id<1> i) { data[i] = value + i[0]; }).wait();
}
"""
DECLARATION = "void fill(sycl::queue& queue, float* data);\n"
CALL = (
    "sycl::queue queue;\nauto* data = sycl::malloc_shared<float>(3, queue);\nfill(queue, data);\n"
)
SUM = "torch::from_blob(data, {3}).sum().item<float>()"
APART = '--flags "kernels/fill.sycl"'


def write_kernel(value, text=FILL):
    Path("kernels").mkdir(exist_ok=True)
    Path("kernels/fill.sycl").write_text(text, newline="\r\n", encoding="utf-8-sig")
    Path("kernels/value.h").write_text(f"constexpr float value = {value};\n")


def test_only_the_file_has_a_device_pass_and_only_the_cell_sees_torch(cpp, compilations):
    write_kernel(10, compilations.unique + FILL)
    cell = f"{DECLARATION}{CALL}std::cout << {SUM}"
    assert cpp(f"{cell};", APART).out == "33"
    kernels, host = compilations
    assert "-Xarch_device" in kernels and "-ltorch_cpu" not in kernels
    assert "-fsycl" not in host.split() and "-fmodule-file" in host
    assert cpp(f"{cell} + 1;", APART).out == "34"
    assert len(compilations) == 3


def test_optimising_leaves_the_cell_on_its_shortcut(cpp, compilations):
    write_kernel(10, compilations.unique + FILL)
    cell = f"{DECLARATION}{CALL}std::cout << {SUM};"
    assert cpp(cell, '--flags "-O2 kernels/fill.sycl"').out == "33"
    kernels, host = compilations
    assert "-O2" in kernels and "-fmodule-file" in host


def test_optimised_code_finds_kernels_whose_names_have_any_length(cpp):
    names = ["K" * length for length in range(1, 31)]
    text = "#include <sycl/sycl.hpp>\n" + "".join(f"class {name};\n" for name in names)
    text += "void fill(sycl::queue& queue, float* data) {\n*data = 0;\n"
    text += "".join(f"queue.single_task<{name}>([=] {{ ++*data; }}).wait();\n" for name in names)
    write_kernel(0, text + "}\n")
    cell = f"{DECLARATION}{CALL}std::cout << *data;"
    assert cpp(cell, '--flags "-O2 kernels/fill.sycl"').out == "30"


def test_a_module_runs_the_kernel_as_last_edited(shell):
    cell = f"#include <sycl/sycl.hpp>\n#include <torch/extension.h>\n{DECLARATION}"
    cell += (
        f'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{ m.def("f", [] {{ {CALL}return {SUM}; }}); }}'
    )
    for value in (10, 20):
        write_kernel(value)
        shell.run_cell_magic("cpp_module", f"apart {APART}", cell)
        assert shell.user_ns["apart"].f() == 3 * value + 3


def test_two_modules_each_run_their_own_kernel_of_one_name(shell):
    cell = FILL + "#include <pybind11/pybind11.h>\nPYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {\n"
    cell += f'm.def("f", [] {{ {CALL}return data[0]; }}); }}'
    for name, value in [("one", 1), ("two", 2)]:
        write_kernel(value)
        shell.run_cell_magic("cpp_module", f'{name} --sycl --flags "-Ikernels"', cell)
    assert [shell.user_ns[name].f() for name in ("one", "two")] == [1, 2]


def module_cell(kernels):
    cell = '#include <sycl/sycl.hpp>\n#include <pybind11/pybind11.h>\n#include "value.h"\n'
    cell += f"{kernels}\nPYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{\n"
    return cell + f'm.def("f", [] {{ {CALL}return data[0]; }}); }}'


EVERY_KIND = """
template <class T> class Named;
struct Functor {
  float* data;
  void operator()() const { *data += 10 * value; }
};
void fill(sycl::queue& queue, float* data) {
  queue.single_task([=] { *data = value; }).wait();
  queue.single_task(Functor{data}).wait();
  queue.parallel_for<class K>(100003, [=](size_t i) { if (!i) *data += 100 * value; }).wait();
  queue.single_task<Named<int>>([=] { *data += 1000 * value; }).wait();
  auto add = [](sycl::nd_item<1>, auto& sum) { sum += 10000 * value; };
  queue.parallel_for(sycl::nd_range<1>(1, 1), sycl::reduction(data, sycl::plus<>()), add).wait();
  if (sycl::get_kernel_id<K>() == sycl::get_kernel_id<Functor>()) *data = 0;
}
"""


@pytest.mark.parametrize("level", ["-O0", pytest.param("-O2", marks=pytest.mark.slow)])
def test_each_version_runs_its_own_kernels_of_every_kind(shell, level):
    versions = []
    for value in (1, 2):
        write_kernel(value)
        line = f'kinds --sycl --flags "-Ikernels {level}"'
        shell.run_cell_magic("cpp_module", line, module_cell(EVERY_KIND))
        versions.append(shell.user_ns["kinds"])
    assert [version.f() for version in versions] == [11111, 22222]


@pytest.mark.slow
def test_a_name_that_cannot_be_made_unique_asks_for_a_restart(shell):
    write_kernel(1)
    line, cell = 'early --flags "-Ikernels -std=c++17 kernels/fill.sycl"', module_cell(DECLARATION)
    shell.run_cell_magic("cpp_module", line, cell)
    shell.run_cell_magic("cpp_module", line, f"{cell}  // an edit of the cell alone")
    assert shell.user_ns["early"].f() == 1
    write_kernel(2, FILL + "// an edit of the file")
    with pytest.raises(UsageError, match="Restart the kernel"):
        shell.run_cell_magic("cpp_module", line, cell)
    with pytest.raises(CompileError, match="did not build or load"):
        shell.user_ns["early"].f()


def test_a_file_may_have_no_kernel(cpp):
    write_kernel(0, "#include <sycl/sycl.hpp>\nvoid fill(sycl::queue&, float* x) { *x = 7; }")
    assert cpp(f"{DECLARATION}{CALL}std::cout << *data;", APART).out == "7"


def test_an_error_names_the_file_and_quotes_its_line(cpp):
    write_kernel(1, FILL.replace("value + i[0]", "typo"))
    with pytest.raises(CompileError, match=r"(?s)^In fill.sycl, line 5: .*data\[i\] = typo"):
        cpp(DECLARATION + CALL, APART)


def test_a_missing_file_is_named(cpp):
    with pytest.raises(UsageError, match=r"Cannot read kernels/fill\.sycl"):
        cpp(DECLARATION + CALL, APART)


def test_a_kernel_left_in_the_cell_is_explained(cpp):
    write_kernel(10)
    with pytest.raises(RunError, match="Remedy: .*--sycl"):
        cpp(DECLARATION + CALL + "queue.single_task([=] { *data = 1; }).wait();", APART)


@pytest.mark.slow
def test_a_saved_cell_takes_the_file_and_its_header(cpp):
    write_kernel(10)
    cpp(f"{DECLARATION}{CALL}std::cout << data[2];", f"{APART} --save saved")
    for command in (["cmake", "-S", "saved", "-B", "built"], ["cmake", "--build", "built"]):
        subprocess.run(command, check=True, capture_output=True)
    assert subprocess.check_output(["built/app"], text=True) == "12"
