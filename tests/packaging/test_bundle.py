"""The folder that tools/bundle makes works after a move, without this machine's libraries."""

import shutil
import sys
from collections import Counter

import harness
import pytest
from installed import assert_works, succeed

BUNDLE = harness.SOURCE / "tools" / "bundle"

pytestmark = pytest.mark.skipif(
    not BUNDLE.exists() or not shutil.which("patchelf"), reason="needs the checkout and patchelf"
)


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    made = tmp_path_factory.mktemp("bundle") / "made"
    done = harness.execute(BUNDLE, "--build", harness.BUILD, made)
    assert done.returncode == 0, done.stderr
    return made.rename(tmp_path_factory.mktemp("node") / "moved")


@pytest.mark.unsanitized
def test_works_after_a_move(moved, tmp_path):
    assert_works(moved, moved / "lib", tmp_path)


def test_its_test_programs_run_after_a_move(moved):
    env = harness.environment("gpu", LD_LIBRARY_PATH=moved / "tests/support/simulator")
    assert (
        "copy out" in succeed(moved / "tests/fixtures/scenarios/scenario", "demo", env=env).stdout
    )


def test_links_stay_inside(moved):
    for path in moved.rglob("*"):
        assert path.resolve().is_relative_to(moved), path


def gpu_suite_files(bundle, *flags):
    """Asks from another folder, since the suite must be found from anywhere."""
    env = harness.environment("gpu", PYTHON=sys.executable)
    words = bundle / "run-gpu-suite", "--collect-only", "-q", *flags
    done = harness.execute(*words, env=env, cwd="/")
    assert done.returncode == 0, done.stdout + done.stderr
    return Counter(line.partition("::")[0] for line in done.stdout.splitlines() if "::" in line)


def test_every_file_of_the_gpu_suite_has_a_quick_case(moved):
    whole, quick = gpu_suite_files(moved), gpu_suite_files(moved, "--quick")
    assert "tests/gpu/test_reproducers.py" in whole
    assert quick.keys() == whole.keys()
    assert quick.total() < whole.total()


def test_leaves_a_used_folder_alone(tmp_path):
    (tmp_path / "mine").write_text("keep")
    done = harness.execute(BUNDLE, "--build", harness.BUILD, tmp_path)
    assert (done.returncode, done.stderr) == (2, f"bundle: {tmp_path} is not an empty folder\n")
    assert [file.name for file in tmp_path.iterdir()] == ["mine"]
