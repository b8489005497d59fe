"""In real PyTorch, advice is about what the script says, and never about a library's own calls."""

import sys

import harness
import pytest

pytestmark = [pytest.mark.gpu, pytest.mark.gpu_quick]

SCRIPT = "tests/gpu/frameworks/pytorch_advice.py"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    pytest.importorskip("triton")
    folder = tmp_path_factory.mktemp("pytorch_advice")
    env = {"TRITON_CACHE_DIR": folder / "triton"}
    command = sys.executable, harness.SOURCE / SCRIPT
    return harness.record(folder / "recording", *command, driver="gpu", env=env, timeout=150)


def advice(run, marker):
    line = harness.line_of(SCRIPT, f"# {marker}")
    found = (each for each in run.json["findings"] if harness.is_at(each["site"], SCRIPT, line))
    return {each["rule"]: each["fix"] for each in found if each["rule"] != "hidden-wait"}


@pytest.mark.parametrize(
    ("marker", "rule", "words"),
    [
        ("cudnn", "autotune-in-loop", "torch.backends.cudnn.benchmark"),
        ("triton", "autotune-in-loop", "triton.autotune"),
        ("empty_cache", "alloc-in-loop", "Drop that call"),
        ("mask", "avoidable-sync", "torch.where"),
        ("inverse", "avoidable-sync", "_ex form"),
        ("item", "avoidable-sync", "torch.stack"),
    ],
)
def test_a_line_gets_the_one_fix_that_fits_it(run, marker, rule, words):
    found = advice(run, marker)
    assert found.keys() == {rule}
    assert words in found[rule]


@pytest.mark.parametrize("marker", ["save", "eigenvalues"])
def test_a_librarys_own_waits_and_copies_get_no_advice(run, marker):
    """Saving in the background is about the user's call, and not about what it does inside."""
    assert harness.stalls_at(run.json, SCRIPT, harness.line_of(SCRIPT, f"# {marker}"))
    assert advice(run, marker).keys() <= ({"blocking-checkpoint"} if marker == "save" else set())


def test_a_download_is_told_a_form_that_still_waits(run):
    fix = advice(run, "download")["pageable-copy"]
    assert 'torch.empty_like(t, device="cpu", pin_memory=True).copy_(t)' in fix
    assert "advice holds: True" in run.stdout
