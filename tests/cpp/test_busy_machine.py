"""A time limit counts neither the wait for a core nor a build."""

import contextlib
import os
import sys
import time

import pytest

from tensortrail.cpp.building import cache
from tensortrail.system import child, clock

pytestmark = pytest.mark.long

SPIN = "import time\nwhile time.thread_time() < {seconds}: pass"
WORK = SPIN.format(seconds=0.3)
WAYS = {
    "itself": WORK,
    "in a thread": f"import threading; threading.Thread(target=exec, args=[{WORK!r}]).start()",
    "in a child": f"import subprocess, sys; subprocess.run([sys.executable, '-Sc', {WORK!r}])",
}


@pytest.mark.skipif(sys.platform != "linux", reason="it pins processes to one core")
@pytest.mark.parametrize("way", WAYS)
def test_waiting_for_a_core_does_not_use_up_the_time_limit(way):
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0))), sys.executable, "-S", "-c"]
    with contextlib.ExitStack() as rivals:
        for _ in range(9):
            rivals.enter_context(child.supervised([*pinned, SPIN.format(seconds=60)]))
        ending = child.run([*pinned, WAYS[way]], print, print, limits=child.Limits(seconds=1.5))
    assert (ending.status, ending.passed) == (0, "")


@pytest.mark.parametrize("hang", ["while 1: pass", "time.sleep(600)", "while 1: time.sleep(0.01)"])
def test_each_way_of_hanging_does(hang):
    command = [sys.executable, "-S", "-c", f"import time\n{hang}"]
    assert child.run(command, print, print, limits=child.Limits(seconds=0.5)).passed == "seconds"


def test_a_build_is_off_the_clock_and_what_follows_is_on_it(empty_cache):
    def work():
        clock.own.allow(1)
        cache.entry("slow", lambda folder: time.sleep(2) or [])
        os.write(1, b"built")
        time.sleep(600)

    said = []
    assert child.in_fork(work, said.append, child.Limits()).passed == "seconds"
    assert said == ["built"]
