"""The shim follows NCCL however it is loaded, and shows the program no name that it lacks."""

import re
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


def rows_of_the_table():
    """For each wrapped function, the types and names of its parameters."""
    table = harness.SOURCE / "shim/nccl/calls.def"
    if not table.exists():
        pytest.skip("needs the sources")
    text = harness.execute("cpp", "-P", "-DCALL(name, about, ...)=@name __VA_ARGS__", table).stdout
    rows = (row.split(maxsplit=1) for row in text.split("@")[1:])
    return {name: re.findall(r"\((.+?), (\w+)\)", parameters) for name, parameters in rows}


def width_of(declaration):
    if re.search(r"\*|ncclComm_t|cudaStream_t|CUstream|size_t", declaration):
        return 8
    return 128 if re.search("ncclUniqueId|unique_id", declaration) else 4


def test_the_table_fits_the_installed_header():
    header = (nccl_recording.wheel_folder() / "include/nccl.h").read_text()
    declared = dict(re.findall(r"^ncclResult_t\s+(nccl\w+)\(([^)]*)\)", header, re.MULTILINE))
    rows = rows_of_the_table()
    in_a_stream = {name for name, parameters in declared.items() if "cudaStream_t" in parameters}
    assert "ncclAllReduce" in in_a_stream
    assert in_a_stream - set(rows) <= {"ncclPutSignal", "ncclSignal", "ncclWaitSignal"}
    for name in declared.keys() & rows.keys():
        theirs = [each for each in declared[name].split(",") if each.strip() not in ("", "void")]
        assert [width_of(kind) for kind, _ in rows[name]] == list(map(width_of, theirs)), name
