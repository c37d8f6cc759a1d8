"""What only a real kernel shows."""

import os
import shutil
import sysconfig
import threading
import time

import psutil
import pytest

pytestmark = pytest.mark.any_torch

HEAD = "#include <cstdio>\n#include <unistd.h>\n"
LOOP = HEAD + 'int main() { printf("%d ", getpid()); for (;;) sleep(1); }'
# Each level doubles the text, so this would compile for minutes.
SLOW_BUILD = "".join(
    ["#define A0 1,\n", *(f"#define A{n + 1} A{n} A{n}\n" for n in range(27)), "int a[] = {A27};"]
)


def soon(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return result


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_errors_show_no_traceback_and_the_kernel_lives(kernel):
    reply = kernel.run("%%cpp\nint main() { *(volatile int*)0 = 1; }")
    assert reply.error.startswith("RunError: The program crashed")
    assert "At line 2" in reply.error and len(reply.error.splitlines()) == 4
    assert kernel.run("1 + 1").text == "2"


def test_output_arrives_while_the_program_runs_and_an_interrupt_stops_it(kernel):
    reply = kernel.run(f"%%cpp\n{LOOP}", lambda text: kernel.manager.interrupt_kernel())
    assert reply.error.startswith("Interrupted")
    assert has_ended(int(reply.text))


def test_an_interrupt_stops_a_build_and_leaves_nothing(new_kernel, empty_cache):
    kernel = new_kernel()
    kernel.run("%%cpp\nint main() {}")
    process, compilers = psutil.Process(kernel.manager.provisioner.pid), []

    def interrupt_the_compiler():
        soon(lambda: list(empty_cache.glob("staging/*/source.cpp")))
        compilers.extend(soon(lambda: process.children(recursive=True)))
        kernel.manager.interrupt_kernel()

    threading.Thread(target=interrupt_the_compiler).start()
    assert kernel.run(f"%%cpp\n{SLOW_BUILD}\nint main() {{}}").error.startswith("Interrupted")
    assert compilers and soon(lambda: all(has_ended(each.pid) for each in compilers))
    assert list(empty_cache.glob("staging/*")) == []


@pytest.mark.parametrize("escape", ["", "setsid();"])
def test_a_child_left_running_is_ended(kernel, escape):
    child = f"if (!pid) {{ {escape} sleep(600); }}"
    cell = f'{HEAD}int main() {{ int pid = fork(); {child} usleep(50000); printf("%d", pid); }}'
    reply = kernel.run(f"%%cpp\n{cell}")
    assert not reply.error and soon(lambda: has_ended(int(reply.text)))


def test_a_program_does_not_outlive_a_killed_kernel(new_kernel):
    kernel = new_kernel()
    kernel.client.execute(f"%%cpp\n{LOOP}")
    while (message := kernel.client.get_iopub_msg(timeout=120))["msg_type"] != "stream":
        pass
    psutil.Process(kernel.manager.provisioner.pid).kill()
    assert soon(lambda: has_ended(int(message["content"]["text"])))


def test_what_a_module_prints_is_in_the_calling_cell_in_order(kernel):
    built = kernel.run("""%%cpp_module talk
#include <torch/extension.h>
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("say", [](std::string s) { std::cout << s; printf("!"); return 7; });
}""")
    assert (built.text, built.error) == ("", "")
    assert kernel.run("print('a'); talk.say('b'); print('c'); talk.say('d')").text == "a\nb!c\nd!7"
    assert len(kernel.run("talk.say('x' * 34_000);").text) == 34_001
    said = kernel.run("talk.say('a' + 'x' * 2**21); print('then')").text
    assert said.startswith("ax") and said.endswith("x!then\n") and "characters left out" in said
    assert len(said) < 36_000


def test_a_modules_flood_is_kept_neither_on_disk_nor_in_memory(kernel):
    kernel.run("""%%cpp_module flood
#include <torch/extension.h>
#include <sys/stat.h>
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("kept", [] {
    for (int i = 0; i < 300; ++i) std::cout << std::string(1 << 20, 'x') << std::flush;
    struct stat file;
    for (int i = 0; i < 500 && !fstat(1, &file) && file.st_blocks > 2000; ++i) usleep(10000);
    return file.st_blocks * 512;
  });
}""")
    kernel.run("kept = flood.kept()")
    assert int(kernel.run("kept").text) < 1 << 20


@pytest.mark.parametrize(
    "above", ["# a note\n%%", "// a note\n%%", "\n%%", "\n%", "```cpp\n%%", "n = 1\n%%"]
)
def test_a_magic_that_is_not_quite_first_runs_at_the_editors_lines(kernel, above):
    reply = kernel.run(f'{above}cpp\n{HEAD}int main() {{ printf("%d", __LINE__); }}')
    assert (reply.text, reply.error) == ("5", "")


def test_a_magic_inside_a_python_string_is_only_text(kernel):
    assert kernel.run('print("""\n%%cpp\nint x;""")').text == "\n%%cpp\nint x;\n"


def test_a_kernel_started_by_an_editor_finds_its_environments_programs(new_kernel):
    programs = sysconfig.get_path("scripts")
    own = [
        name for name in ("cmake", "ninja", "gdb", "mpiexec") if shutil.which(name, path=programs)
    ]
    own.append("tensortrail")
    kernel = new_kernel(PATH=os.defpath)
    said = kernel.run(f"import shutil; print(*map(shutil.which, {own}), sep='\\n')").text
    assert said.splitlines() == [os.path.join(programs, name) for name in own]


def test_two_kernels_build_at_once(new_kernel, empty_cache):
    kernels, replies = [new_kernel(), new_kernel()], {}

    def run(number):
        cell = f'%%cpp\n{HEAD}int main() {{ printf("{number}"); }}'
        replies[number] = kernels[number].run(cell).text

    threads = [threading.Thread(target=run, args=(number,)) for number in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert replies == {0: "0", 1: "1"}
