"""Runs the NCCL test job, and reads back what the shim recorded of NCCL."""

import importlib.util
import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import harness
import pytest
from synthetic import layout
from synthetic.layout import Record
from synthetic.nccl import Flag, Kind

JOB = harness.BUILD / "tests/fixtures/nccl/nccl_job"
MOCK = harness.BUILD / "tests/support/mock_nccl"


def mock_environment(**extra):
    """For harness.environment or harness.record, so that the job finds the mock."""
    folders = [str(MOCK), str(harness.SIMULATOR), os.environ.get("LD_LIBRARY_PATH")]
    return {"LD_LIBRARY_PATH": ":".join(filter(None, folders)), "SIMCUDA_CONTEXT_MS": 0} | extra


def wheel_folder():
    """That of the NCCL which PyTorch and JAX bring."""
    wheel = importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.nccl")
    if not wheel:
        pytest.skip("needs NCCL's wheel")
    return Path(wheel.submodule_search_locations[0])


def real_environment(**extra):
    """As mock_environment, for the real library."""
    folders = [str(wheel_folder() / "lib"), os.environ.get("LD_LIBRARY_PATH")]
    return {"LD_LIBRARY_PATH": ":".join(filter(None, folders))} | extra


def run_preloaded(
    folder, scenario, size, *, steps=2, life_s=30, driver="simulator", exit_code=0, **extra
):
    """Runs the job under the bare preload, and returns its ranks."""
    folder = Path(tempfile.mkdtemp(dir=folder))
    own = {"LD_PRELOAD": harness.SHIM, "STALLBLAME_OUTPUT": folder, "STALLBLAME_REPORT": 0}
    library = real_environment if driver == "gpu" else mock_environment
    env = harness.environment(driver, **library(**own | extra))
    done = harness.execute(JOB, scenario, folder / "meeting", size, steps, 0, life_s, env=env)
    assert (done.returncode, done.stderr) == (exit_code, ""), done.stdout
    ranks = ranks_in(folder)
    assert [each.rank for each in ranks] == list(range(size))
    return ranks


class Member(NamedTuple):
    identity: int
    size: int
    rank: int


class Operation(NamedTuple):
    member: Member
    kind: Kind
    sequence: int
    bytes: int
    peer: int
    flags: Flag
    stack: int


class Launch(NamedTuple):
    name: str  # of the kernel, or "graph"
    thread: int
    operations: list


@dataclass
class Rank:
    rank: int = -1
    members: list = field(default_factory=list)
    entries: list = field(default_factory=list)
    launches: list = field(default_factory=list)  # of every kernel and graph
    results: list = field(default_factory=list)
    inside: set = field(default_factory=set)  # the threads that had not returned at the end


def _records_of(paths):
    for path in sorted(paths):
        segment = path.read_bytes()
        offset = layout.SEGMENT_HEADER.size
        while offset < len(segment) and segment[offset]:
            record, words = layout.RECORD_HEADER.unpack_from(segment, offset)
            end = offset + words * layout.WORD_BYTES
            if record in layout.FIELDS:
                body = segment[offset + layout.RECORD_HEADER.size : end].ljust(80, b"\0")
                form = layout.FIELDS[record]
                yield record, form.unpack_from(body), body[form.size :]
            offset = end


def _read(paths):
    rank, strings, actions, open_launches = Rank(), {0: ""}, {}, {}
    for record, fields, tail in _records_of(paths):
        if record == Record.STRING:
            strings[fields[0]] = tail[: fields[1]].decode(errors="replace")
        elif record == Record.PROCESS:
            rank.rank = fields[4]
        elif record == Record.API:
            actions[fields[0]] = fields[2]
        elif record == Record.COMMUNICATOR:
            rank.members.append(Member(*fields[1:]))
        elif record == Record.CALL:
            action = actions[fields[5]]
            is_kernel = action == layout.Action.KERNEL
            name = strings[layout.LAUNCH_DETAIL.unpack_from(tail)[0]] if is_kernel else "graph"
            open_launches[fields[0]] = Launch(name, fields[0], [])
            if is_kernel or action == layout.Action.GRAPH:
                rank.launches.append(open_launches[fields[0]])
        elif record in (Record.NCCL_ENTRY, Record.NCCL_LAUNCH):
            thread, _, member, stack, sequence, size, peer, kind, _, flags = fields
            what = Kind(kind), sequence, size, peer, Flag(flags), stack
            is_entry = record == Record.NCCL_ENTRY
            operations = rank.entries if is_entry else open_launches[thread].operations
            operations.append(Operation(rank.members[member - 1], *what))
            if is_entry and not flags & Flag.REPLAYED:
                rank.inside.add(thread)
        elif record == Record.NCCL_RETURN:
            rank.results.append(fields[2])
            rank.inside.remove(fields[0])
    return rank


def ranks_in(folder):
    """The processes of a recording that has not been packed, in order of rank."""
    names = {path.name.rsplit(".", 2)[0] for path in Path(folder).glob("*.sbr")}
    ranks = [_read(Path(folder).glob(f"{name}.*.sbr")) for name in names]
    return sorted(ranks, key=lambda each: each.rank)
