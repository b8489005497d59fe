"""The details of the answers on recordings of real NCCL, beyond who is named."""

import shutil

import harness
import pytest
from rank_reports import report, text

SAMPLES = harness.SOURCE / "tests/fixtures/recordings/v2/nccl"
TORCH = "tests/gpu/ranks/torch_ranks.py"


def sample(name, tmp_path):
    return shutil.copytree(SAMPLES / name, tmp_path / name)


@pytest.mark.parametrize(
    ("name", "lateness", "reason", "held_up", "indirect"),
    [
        ("chain", "always", "host", 3, 1),
        ("two_late", "always", "host", 2, 0),
        ("slow_kernel", "always", "slow kernel", 3, 0),
        ("collections", "in turn", "host", 3, 0),
        ("gloo_barrier", "always", "host", 1, 0),
    ],
)
def test_how_each_straggler_was_late(tmp_path, name, lateness, reason, held_up, indirect):
    fields = "lateness", "reason", "held_up_count", "indirect_count"
    found = {
        tuple(each[field] for field in fields)
        for each in report(sample(name, tmp_path))["stragglers"]
    }
    assert found == {(lateness, reason, held_up, indirect)}


@pytest.mark.parametrize("name", ["ddp", "fsdp"])
def test_the_advice_is_about_the_slow_loader_alone(tmp_path, name):
    folder = sample(name, tmp_path)
    result = report(folder)
    assert result["stragglers"][0]["causes"][0]["activity"] == "data loading"
    savings = [each for each in result["findings"] if (each["saving_ns"] or 0) > 50 * harness.MS]
    assert [(each["rule"], each["rank"]) for each in savings] == [("input-bound", 1)]
    assert text(folder).startswith("Rank 1 held the job up")


def test_a_collective_of_the_backward_thread_has_the_users_line(tmp_path):
    (straggler,) = report(sample("ddp", tmp_path))["stragglers"]
    assert harness.is_at(straggler["site"], TORCH, harness.line_of(TORCH, "train goes backward"))


def test_ranks_that_collect_in_turn_are_not_told_to_drop_their_sync(tmp_path):
    rules = {each["rule"] for each in report(sample("collections", tmp_path))["findings"]}
    assert "gc-pause" in rules
    assert "avoidable-sync" not in rules


def test_each_step_of_a_chain_shows_who_was_waited_for(tmp_path):
    table = report(sample("chain", tmp_path))["rank_waits"]
    width = len(table["columns"])
    for row in range(3):
        cells = table["cells"][row * width + 2 : (row + 1) * width]
        assert {cell["waited_for"] for cell in cells} == {3}
        assert all(40 * harness.MS < cell["wait_ns"] < 90 * harness.MS for cell in cells)


def test_no_stage_of_a_balanced_pipeline_comes_last(tmp_path):
    collectives = report(sample("pipeline", tmp_path))["collectives"]
    assert {tuple(each["ranks"]) for each in collectives} == {(0, 1), (1, 2), (2, 3)}
    assert not any(each["has_last_process"] for each in collectives)
