"""A kernel in which one lesson's answers are tried, and which an answer may hang or kill."""

import ast
import queue
import re
import tempfile
import time

import psutil
from jupyter_client import KernelManager

from tensortrail.course.cells import by_exercise

RIGHT, WRONG, UNBUILT, STOPPED = "right", "rejected", "did not build", "hung or died"

SECONDS = 600  # for any cell
SPARE_CPU_SECONDS = 20  # for a mutant, beyond five times the solution's
SPARE_MEMORY = 2e9


class Stopped(Exception):
    pass


class LessonKernel:
    def __init__(self, notebook):
        self.cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
        self.exercises = by_exercise(notebook)
        self.manager, self.said, self.cpu_seconds = None, "", SECONDS

    def stop(self):
        if self.manager:
            self.client.stop_channels()
            self.manager.shutdown_kernel(now=True)
            self.folder.cleanup()
            self.manager = None

    def prepare(self, id):
        """Get to where the solution is right: by the cells that it needs, or else by all above."""
        answer, check = self.exercises[id]
        above = range(next(n for n, cell in enumerate(self.cells) if cell is check))
        own = [n for n in above if any(self.cells[n] is cell for cell in answer)]
        for numbers in (needed(self.cells, [*own, len(above)]), above):
            if not self.manager:
                self._start()
            for number in numbers:
                if number not in self.done and number not in own:
                    self._run(self.cells[number].source, SECONDS * 10)
                    self.done.add(number)
            self.cpu_seconds, before = SECONDS, self._cpu()
            if self.outcome(id, [cell.source for cell in answer]) == RIGHT:
                self.cpu_seconds = SPARE_CPU_SECONDS + 5 * (self._cpu() - before)
                return
            self.stop()
        raise AssertionError(f"The solution to {id} is not right:\n{self.said}")

    def outcome(self, id, sources):
        if not self.manager:
            self.prepare(id)
        try:
            if not all(self._run(source, self.cpu_seconds) for source in sources):
                return UNBUILT
            ended = self._run(self.exercises[id][1].source, self.cpu_seconds)
        except Stopped:
            self.stop()
            return STOPPED
        if not ended and re.match(r"module '\w+' has no attribute", self.said):
            return UNBUILT  # its function is not bound, so check was never called
        assert ended, f"check raised an error, for this answer:\n{sources}\n{self.said}"
        return RIGHT if f"Exercise {id}: right" in self.said.splitlines() else WRONG

    def _start(self):
        self.folder, self.done = tempfile.TemporaryDirectory(prefix="tensortrail-"), set()
        self.manager = KernelManager(transport="ipc", ip=f"{self.folder.name}/.kernel")
        self.manager.start_kernel(cwd=self.folder.name)
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(SECONDS)
        self.process = psutil.Process(self.manager.provisioner.pid)

    def _cpu(self):
        return sum(self.process.cpu_times()[:2])

    def _run(self, source, cpu_seconds):
        """Whether the cell ended with no error. The kernel's CPU time does not depend on load."""
        request = self.client.execute(source, allow_stdin=False, stop_on_error=False)
        deadline, most_cpu = time.monotonic() + SECONDS, self._cpu() + cpu_seconds
        most_memory = self.process.memory_info().rss + SPARE_MEMORY
        self.said, failed = "", False
        while self.manager.is_alive() and time.monotonic() < deadline and self._cpu() < most_cpu:
            if self.process.memory_info().rss > most_memory:
                break
            try:
                message = self.client.get_iopub_msg(timeout=0.2)
            except queue.Empty:
                continue
            content = message["content"]
            if message["parent_header"].get("msg_id") != request:
                continue
            if content.get("execution_state") == "idle":
                return not failed
            failed |= message["msg_type"] == "error"
            if text := content.get("data", {}).get("text/plain") or content.get("evalue"):
                self.said += f"{text}\n"
        self.said += "The kernel hung or died."
        raise Stopped(source)


def needed(cells, numbers):
    """Those cells, the first, each that writes a file, and the cells that define their names."""
    writes = re.compile(r"\A%%(write|cpp_header)(?!.*--expect)|\bproject\(|sys\.path")
    left = [0, *numbers, *(n for n in range(max(numbers)) if writes.search(cells[n].source))]
    found = set()
    while left:
        found.add(number := left.pop())
        wanted = _names(cells[number].source)[1]
        for earlier in reversed(range(number)):
            defined = _names(cells[earlier].source)[0]
            if defined & wanted and earlier not in found:
                left.append(earlier)
            wanted -= defined
    return sorted(found)


def _names(source):
    """The names that a cell defines, and those that it may use."""
    if source.startswith("%%"):
        magic = source.partition("\n")[0]
        defined = re.findall(r"(?:%%cpp_module|--out|--name) (\w+)", magic)
        return set(defined), set(re.findall(r"(?:\{|--in )(\w+)", magic))
    tree = ast.parse(re.sub(r"(?m)^%.*", "", source))
    defined, used, left = set(), set(), list(tree.body)
    while left:
        node = left.pop()
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            defined.add(node.name)
            inside = [x for x in ast.walk(node) if isinstance(x, ast.Name | ast.arg)]
            loaded = [x for x in inside if isinstance(getattr(x, "ctx", None), ast.Load)]
            local = {getattr(x, "id", None) or x.arg for x in inside if x not in loaded}
            used |= {x.id for x in loaded} - local
            continue
        if isinstance(node, ast.alias):
            defined.add(node.asname or node.name)
        elif isinstance(node, ast.Name):
            (defined if isinstance(node.ctx, ast.Store) else used).add(node.id)
        left += ast.iter_child_nodes(node)
    return defined, used
