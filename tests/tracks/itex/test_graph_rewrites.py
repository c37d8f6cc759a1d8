"""What lesson 01 needs beyond its own run: other processors, and a model that is really trained."""

import os
import runpy
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

from tensortrail.course import lessons
from tensortrail.system import folders

LESSON = lessons.find("itex/01")
REFUSAL = "could not create a primitive descriptor"


def cell_starting(text):
    (source,) = [cell.source for cell in LESSON.read().cells if cell.source.startswith(text)]
    return source


@pytest.mark.parametrize(
    ("status", "out", "err", "shown"),
    [
        (0, "largest relative error: 7.0e-03\nmore\n", "", "bfloat16.\nlargest relative error"),
        (-6, "", f"what():  {REFUSAL} for a convolution", "no bfloat16 convolution"),
        (-11, "", "", "the fault"),
    ],
)
def test_the_bfloat16_cell_reports_each_way_that_its_child_can_end(status, out, err, shown, capsys):
    mixed = types.SimpleNamespace(status=status, out=out, err=err, fault="the fault")
    exec(cell_starting("if mixed.status == 0:"), {"mixed": mixed})
    assert shown in capsys.readouterr().out


def test_bfloat16_is_refused_unless_the_processor_has_more_than_avx2(tmp_path):
    no_core_file = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
    script = no_core_file + cell_starting("%%write out/convnet.py").partition("\n")[2]
    env = {**os.environ, "TF_ENABLE_ONEDNN_OPTS": "0", "ITEX_AUTO_MIXED_PRECISION": "1"}
    env["ITEX_AUTO_MIXED_PRECISION_DATA_TYPE"] = "BFLOAT16"
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    may_run = {"avx512f", "avx_vnni"} & set(Path("/proc/cpuinfo").read_text().split())
    refused = done.returncode < 0 and REFUSAL in done.stderr
    assert refused or (may_run and done.returncode == 0), done.stderr


def test_the_denoiser_nearly_halves_the_error_on_a_face_that_it_has_not_seen():
    tools = runpy.run_path(str(folders.notebooks() / "projects" / "tf_tools" / "denoiser.py"))
    denoised = runpy.run_path(str(LESSON.exercises_file))["denoised"]
    clean, noisy = tools["clean_face"](), tools["noisy_face"]()
    result = denoised(noisy, tools["trained_weights"]())
    before, after = (np.sqrt(np.mean((image - clean) ** 2)) for image in (noisy, result))
    assert after < 0.55 * before
