"""On real programs, the advice's command profiles the kernel, and the report quotes the source."""

import os
import shutil

import harness
import pytest
import toolkit

pytestmark = pytest.mark.gpu

PATH = f"{os.environ['PATH']}:/usr/local/cuda/bin"
PROGRAMS = ["cuda_kernels/nbody as-asked", "cuda_kernels/copy_after_atomics as-asked"]


def hidden_wait(run):
    (finding,) = (f for f in run.json["findings"] if f["rule"] == "hidden-wait")
    return finding


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_pasted_command_profiles_the_kernel(recorded, program):
    if not shutil.which("ncu", path=PATH):
        pytest.skip("needs Nsight Compute")
    finding = hidden_wait(recorded(program))
    env = harness.environment("gpu", PATH=PATH, LD_LIBRARY_PATH=toolkit.library_path())
    done = harness.execute("sh", "-c", finding["command"], env=env)
    if "ERR_NVGPUCTRPERM" in done.stdout:
        pytest.skip("this user may not read the GPU's counters")
    assert done.returncode == 0, done.stdout + done.stderr
    assert f'Profiling "{finding["subject"].partition("(")[0]}' in done.stdout


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.gpu_quick("*/copy_after_atomics *")
def test_the_waiting_line_is_quoted(recorded, program):
    run = recorded(program)
    assert f"{hidden_wait(run)['site']['line']} | " in run.text
