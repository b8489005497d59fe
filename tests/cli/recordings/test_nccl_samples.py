"""Recordings of jobs on NCCL 2.28.9, whose ranks shared one GPU. Those of Python are from PyTorch
2.11 and JAX. They hold the lines of their programs, so those may only grow at their ends."""

import shutil

import harness
import pytest
from planted_ranks import PLANTED

SAMPLES = harness.SOURCE / "tests/fixtures/recordings/v2/nccl"


@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.iterdir()))
def test_each_is_answered_as_it_was_planted(tmp_path, name):
    PLANTED[name].check(harness.report(shutil.copytree(SAMPLES / name, tmp_path / name)))


def test_a_function_of_nccls_has_the_name_that_the_program_wrote(tmp_path):
    result = harness.report(shutil.copytree(SAMPLES / "late_host", tmp_path / "late_host"))
    through = {stall["via"] for stall in result["stalls"]}
    assert "ncclCommInitRank" in through
    assert not [name for name in through if name and name.startswith("pnccl")]
