"""Slow steps that were planted in a real PyTorch loop, and a steady run of the same loop."""

import sys
from concurrent.futures import ThreadPoolExecutor

import harness
import pytest
from harness import MS

pytestmark = pytest.mark.gpu

SCRIPT = "tests/gpu/steps/slow_steps.py"


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    """The two runs import at the same time, and then take turns on the GPU."""
    pytest.importorskip("torch")
    folder = tmp_path_factory.mktemp("slow_steps")

    def record(form):
        script = harness.SOURCE / SCRIPT
        command = sys.executable, script.with_name("in_turn.py"), folder / "turn", script, form
        env = {"OMP_NUM_THREADS": 1}
        return harness.record(folder / form, *command, driver="gpu", env=env).json["steps"]

    forms = "planted", "steady"
    with ThreadPoolExecutor() as pool:
        return dict(zip(forms, pool.map(record, forms), strict=True))


@pytest.mark.parametrize(
    ("index", "marker", "field", "value"),
    [
        (40, "gc.collect()", "kind", "gc"),
        (65, "loss = loss_of(", "activity", "compiling"),
        (90, "torch.save(", "activity", "checkpoint"),
        (115, "time.sleep(", "activity", "data loading"),
        (140, "torch.empty(", "name", "cudaHostAlloc"),
        (165, "torch.cuda._sleep(", "kind", "kernel"),
    ],
)
def test_each_planted_step_is_named_with_its_line(steps, index, marker, field, value):
    (step,) = [step for step in steps["planted"]["slow"] if step["index"] == index]
    assert step["causes"][0][field] == value
    assert harness.is_at(step["causes"][0]["site"], SCRIPT, harness.line_of(SCRIPT, marker))
    assert sum(cause["ns"] for cause in step["causes"]) == step["extra_ns"] > 30 * MS


@pytest.mark.gpu_quick
def test_a_steady_run_has_no_slow_step(steps):
    assert steps["planted"]["count"] == steps["steady"]["count"] == 200
    assert steps["steady"]["slow"] == []
