"""The shim follows NCCL however it is loaded, and shows the program no name that it lacks."""

import shutil
import sys

import harmless
import harness
import nccl_recording
import pytest

SCRIPT = harness.SOURCE / "tests/fixtures/nccl/loading.py"
LIBRARY = nccl_recording.MOCK / "libnccl.so.2"


def launched(folder, way, *libraries):
    """The sizes of the operations that the kernels carried, and their communicators."""
    env = harmless.preloaded(folder / "recording", MOCK_NCCL_FOLDER=folder)
    done = harmless.succeed(sys.executable, SCRIPT, way, *libraries, env=env)
    assert done.stderr == ""
    (process,) = nccl_recording.ranks_in(folder / "recording")
    assert len(process.launches) == len(libraries)
    harness.report(folder / "recording")
    return [(op.bytes, op.member) for launch in process.launches for op in launch.operations]


@pytest.mark.parametrize("way", ["local", "global", "alias", "unload"])
def test_each_way_of_loading(tmp_path, way):
    (first, one), (second, other) = launched(tmp_path, way, LIBRARY, LIBRARY)
    assert (first, second) == (4, 8)
    assert len({0, one.identity, other.identity}) == 3


def test_a_communicator_whose_creation_was_not_seen_is_unknown(tmp_path):
    assert launched(tmp_path, "grow", LIBRARY) == [(4, (0, 0, 0))]


def test_copies_beyond_the_fourth_work_unrecorded(tmp_path):
    copies = [shutil.copy(LIBRARY, tmp_path / f"copy{number}.so") for number in range(5)]
    assert [size for size, _ in launched(tmp_path, "local", *copies)] == [4, 8, 12, 16]


def test_a_job_runs_on_when_nothing_can_be_recorded(tmp_path):
    (tmp_path / "file").touch()
    env = harmless.preloaded(tmp_path / "file/recording", **nccl_recording.mock_environment())
    done = harmless.succeed(nccl_recording.JOB, "non_blocking", tmp_path / "meeting", 2, env=env)
    assert sorted(done.stdout.splitlines()) == ["rank 0 has 1", "rank 1 has 1"]
    assert "runs on unrecorded" in done.stderr
