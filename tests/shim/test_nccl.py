"""What the shim records of NCCL, on the mock and, with all ranks on one GPU, on the real one."""

import functools
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import harness
import nccl_recording
import pytest
from nccl_recording import JOB
from planted_ranks import TIMED
from synthetic.nccl import Flag, Kind

IN_PROGRESS, INVALID_ARGUMENT = 7, 4


# The scenarios that run on real NCCL too, with their numbers of ranks.
ON_THE_GPU = {"splits": 4, "shrinks": 3} | dict.fromkeys(
    ["every_kind", "two_in_a_group", "non_blocking", "refused", "captured", "copied_graph"], 2
)


@pytest.fixture
def job(tmp_path):
    """Runs a scenario on the mock under the bare preload, and gives its ranks."""
    return functools.partial(nccl_recording.run_preloaded, tmp_path)


@pytest.fixture(scope="module")
def real_jobs(tmp_path_factory):
    """Starting takes most of their time, so they all run at once."""
    run = functools.partial(nccl_recording.run_preloaded, tmp_path_factory.mktemp("nccl"))
    with ThreadPoolExecutor(len(ON_THE_GPU)) as pool:
        return {name: pool.submit(run, name, n, driver="gpu") for name, n in ON_THE_GPU.items()}


@pytest.fixture
def ranks_of(request, job, driver):
    """Likewise for a scenario of ON_THE_GPU, on the mock and again on real NCCL."""
    if driver == "gpu":
        return lambda name: request.getfixturevalue("real_jobs")[name].result()
    return lambda name: job(name, ON_THE_GPU[name])


def launched(rank):
    return [operation for launch in rank.launches for operation in launch.operations]


def moving(rank):
    return [entry for entry in rank.entries if entry.kind <= Kind.RECEIVE]


def assert_kernels_fit(rank):
    """A kernel is named for one of its operations, and every kernel of NCCL's has some."""
    for launch in rank.launches:
        kinds = {each.kind.name.replace("_", "").lower() for each in launch.operations}
        names = {"sendrecv" if kind in ("send", "receive") else kind for kind in kinds}
        assert bool(kinds) == ("nccl" in launch.name), launch
        assert not kinds or any(name in launch.name.lower() for name in names), launch
        assert len({each.member for each in launch.operations}) <= 1


def members_by_size(ranks):
    """For each size of an all-reduce: its communicators' identities, and who made it as whom."""
    identities, members = defaultdict(set), defaultdict(dict)
    for rank in ranks:
        for entry in moving(rank):
            identities[entry.bytes].add(entry.member.identity)
            members[entry.bytes][rank.rank] = entry.member[1:]
    assert all(len(each) == 1 and 0 not in each for each in identities.values())
    assert len(set.union(*identities.values())) == len(identities)
    return members


@pytest.mark.gpu_quick
def test_every_kind_has_its_number_bytes_and_root(ranks_of):
    ranks = ranks_of("every_kind")
    collectives = [
        (Kind.ALL_REDUCE, 1, 4, 0),
        (Kind.ALL_GATHER, 2, 8, 0),
        (Kind.REDUCE_SCATTER, 3, 12, 0),
        (Kind.BROADCAST, 4, 32, 1),
        (Kind.BROADCAST, 5, 5, 0),
        (Kind.REDUCE, 6, 24, 1),
    ]
    sends = [(k, n, 28, peer) for n in (1, 2) for peer in (0, 1) for k in (Kind.SEND, Kind.RECEIVE)]
    identity = ranks[0].members[0].identity
    assert identity
    for rank in ranks:
        assert rank.members == [(identity, 2, rank.rank)]
        assert [entry[1:5] for entry in moving(rank)] == collectives + sends
        assert (rank.entries[0].kind, rank.entries[-1].kind) == (Kind.CREATE, Kind.DESTROY)
        assert launched(rank) == moving(rank)
        assert len({entry.stack for entry in moving(rank)}) == 8
        assert not rank.inside


def assert_each_kernel_has_its_communicator(ranks):
    for rank in ranks:
        assert len({each.member.identity for each in moving(rank)}) == 2
        assert sorted(launched(rank)) == sorted(moving(rank))
        assert_kernels_fit(rank)


def test_two_communicators_in_one_group_and_stream(ranks_of):
    assert_each_kernel_has_its_communicator(ranks_of("two_in_a_group"))


def test_the_parameters_of_nccl_before_2_22(job):
    assert_each_kernel_has_its_communicator(job("two_in_a_group", 2, MOCK_NCCL_OLD_PARAMETERS=1))


def test_a_communicator_whose_end_is_not_marked_is_not_searched(job):
    for rank in job("two_in_a_group", 2, MOCK_NCCL_NO_MAGIC=1):
        assert len({each.member.identity for each in moving(rank)}) == 2
        assert rank.launches
        assert not launched(rank)


def test_launches_from_nccls_own_thread(ranks_of):
    ranks = ranks_of("non_blocking")
    assert_each_kernel_has_its_communicator(ranks)
    for rank in ranks:
        assert [member[1:] for member in rank.members] == [(2, rank.rank)] * 2
        assert IN_PROGRESS in rank.results
        assert 1 not in {launch.thread for launch in rank.launches if launch.operations}


def test_a_second_kernel_for_one_group_continues_the_first(job):
    for rank in job("one_group", 2, MOCK_NCCL_KERNEL_EACH=1):
        carried = [[(op.sequence, op.flags) for op in each.operations] for each in rank.launches]
        assert carried == [[(1, 0), (2, 0)], [(2, Flag.CONTINUED)]]


def test_split_communicators_differ_by_color_and_by_turn(ranks_of):
    odd, even = {1: (2, 1), 3: (2, 0)}, {2: (1, 0)}
    members = members_by_size(ranks_of("splits"))
    assert members == {44: odd, 84: odd, 40: even, 80: even}


def test_shrunk_communicators(ranks_of):
    rest, world = {0: (2, 0), 2: (2, 1)}, {rank: (3, rank) for rank in range(3)}
    assert members_by_size(ranks_of("shrinks")) == {40: rest, 80: rest, 4: world}


def test_one_process_with_a_member_on_each_device(job):
    (process,) = job("all_devices", 1, steps=3, SIMCUDA_DEVICES=3)
    identity = process.members[0].identity
    assert identity
    assert process.members == [(identity, 3, rank) for rank in range(3)]
    assert [[each.member for each in launch.operations] for launch in process.launches] == [
        [member] for member in process.members
    ]


def test_refused_calls_leave_the_ranks_in_step(ranks_of):
    ranks = ranks_of("refused")
    assert INVALID_ARGUMENT in ranks[0].results
    for rank in ranks:
        assert [(each.sequence, each.bytes) for each in launched(rank)] == [(1, 4), (2, 12)]


def replays_of(rank):
    graphs = (launch for launch in rank.launches if launch.name == "graph")
    return [[(each.sequence, each.bytes) for each in launch.operations] for launch in graphs]


def test_each_replay_takes_the_next_numbers(ranks_of):
    for rank in ranks_of("captured"):
        captured = [entry for entry in rank.entries if entry.flags == Flag.CAPTURED]
        replayed = [entry for entry in rank.entries if entry.flags == Flag.REPLAYED]
        assert [entry.sequence for entry in captured] == [0, 0]
        assert [entry.stack for entry in replayed] == [entry.stack for entry in captured] * 2
        assert replays_of(rank) == [[(2, 8192), (3, 4096)], [(4, 8192), (5, 4096)]]
        assert launched(rank)[-1].sequence == 6


def test_clones_and_child_graphs_carry_the_collectives(ranks_of):
    for rank in ranks_of("copied_graph"):
        assert replays_of(rank) == [[(2, 8), (3, 12)], [(4, 8), (5, 12)]]


def test_a_failed_capture_leaves_no_collective_to_a_later_graph(job):
    for rank in job("failed_capture", 2):
        assert [(each.sequence, each.bytes) for each in launched(rank)] == [(1, 4)]


def test_communicators_from_two_ids(job):
    first, _, second, _ = members = [launched(rank)[0].member for rank in job("pairs", 4)]
    assert len({0, first.identity, second.identity}) == 3
    assert members == [(each.identity, 2, rank) for each in (first, second) for rank in (0, 1)]


@pytest.mark.unsanitized
def test_communicators_that_have_ended_take_no_memory(tmp_path):
    def heap_bytes(steps, **variables):
        env = harness.environment("simulator", **nccl_recording.mock_environment(**variables))
        meeting = tmp_path / f"meeting-{steps}-{len(variables)}"
        done = harness.execute(JOB, "short_lives", meeting, 1, steps, 0, 30, env=env)
        return int(done.stdout.split()[0])

    own = {"LD_PRELOAD": harness.SHIM, "STALLBLAME_OUTPUT": tmp_path, "STALLBLAME_REPORT": 0}
    few, many = (heap_bytes(steps, **own) - heap_bytes(steps) for steps in (10, 1010))
    assert many - few < 3000 * 50


def test_with_one_id_for_all_only_the_whole_job_is_known(job):
    assert {rank.members[0].identity != 0 for rank in job("refused", 2, NCCL_COMM_ID="set")} == {
        True
    }
    (process,) = job("all_devices", 1, steps=2, SIMCUDA_DEVICES=2, NCCL_COMM_ID="set")
    assert [member.identity != 0 for member in process.members] == [True, True]
    ranks = job("pairs", 4, NCCL_COMM_ID="set")
    assert [rank.members for rank in ranks] == [[(0, 2, rank % 2)] for rank in range(4)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scenario", "absent", "kind"),
    [("never_creates", 3, Kind.CREATE), ("never_connects", 1, Kind.ALL_REDUCE)],
)
def test_a_rank_that_is_killed_inside_nccl_has_its_entry(job, scenario, absent, kind):
    for rank in job(scenario, 4, life_s=3, exit_code=1):
        has_entered = kind in [entry.kind for entry in rank.entries]
        assert (has_entered, bool(rank.inside)) == (rank.rank != absent,) * 2
        assert not launched(rank)


def test_a_thread_that_waits_inside_nccl_is_sampled_at_its_line(tmp_path):
    """The first collective waits on the host for the late rank."""
    command = JOB, "late_host", tmp_path / "meeting", 3, 1, 500
    env = nccl_recording.mock_environment()
    result = harness.record(tmp_path / "recording", *command, env=env).json
    line = harness.line_of(TIMED, "late_host reduces")
    (idle,) = (each for each in result["idle_by_line"] if each["via"] == "ncclAllReduce")
    assert harness.is_at(idle["site"], TIMED, line)
    assert idle["total_ns"] > 300 * harness.MS


@pytest.mark.parametrize("launcher", ["run", "exec"])
def test_the_report_names_the_programs_line(tmp_path, launcher):
    folder, command = tmp_path / "recording", (JOB, "late_host", tmp_path / "meeting", 2, 2, 0)
    env = nccl_recording.mock_environment()
    if launcher == "run":
        harness.record(folder, *command, env=env)
    else:
        env = harness.environment(**env, STALLBLAME_OUTPUT=folder, STALLBLAME_REPORT=0)
        assert harness.execute(harness.EXEC_WRAPPER, *command, env=env).returncode == 0
    line = harness.line_of(TIMED, "late_host reduces")
    causes = [cause for stall in harness.report(folder)["stalls"] for cause in stall["causes"]]
    sites = [cause["site"] for cause in causes if cause["communication"]]
    assert sites
    assert all(harness.is_at(site, TIMED, line) for site in sites)
