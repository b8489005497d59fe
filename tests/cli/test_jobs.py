"""Children and ranks on the simulated driver: one report covers them all."""

import shutil
import subprocess
import sys

import harness
import pytest
from harness import MS
from python_scripts import FOLDER, VARIABLES, kernel_cause, line_of, stall_at

RANKS = 4
SLOW_RANK = 2
RANK_SCRIPT = [sys.executable, FOLDER / "rank.py"]
MPI_RANK_SCRIPT = [*RANK_SCRIPT, "OMPI_COMM_WORLD_RANK", SLOW_RANK]
MPIRUN = [
    *("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
    *("--mca", "oob_tcp_if_include", "lo", "--host", f"localhost:{RANKS}", "-n", RANKS),
]
# The variables for the rank, and for the number of ranks.
LAUNCHERS = {
    "torchrun": ("RANK", ["WORLD_SIZE"]),
    "slurm": ("SLURM_PROCID", ["SLURM_NTASKS", "SLURM_STEP_NUM_TASKS"]),
    "mpich": ("PMI_RANK", ["PMI_SIZE"]),
}
# Of kernels that run for 150 ms.
LEAST_WAIT_NS = 30 * MS

needs_mpirun = pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")


def gpu_of(rank):
    return {"SIMCUDA_UUID_SEED": rank + 1}


def run_ranks(folders, launcher="torchrun", slow=(), variables=gpu_of, prefix=lambda rank: []):
    """Starts a rank for each folder, as the launcher would. Returns what each printed."""
    rank_variable, size_variables = LAUNCHERS[launcher]
    ranks = []
    for rank, folder in enumerate(folders):
        job = {rank_variable: rank} | dict.fromkeys(size_variables, len(folders))
        env = harness.environment(**VARIABLES | job | variables(rank), STALLBLAME_OUTPUT=folder)
        command = [*prefix(rank), harness.EXEC_WRAPPER, *RANK_SCRIPT, rank_variable, *slow]
        words = [str(word) for word in command]
        ranks.append(subprocess.Popen(words, env=env, stderr=subprocess.PIPE, text=True))
    printed = [rank.communicate(timeout=120)[1] for rank in ranks]
    assert [rank.returncode for rank in ranks] == [0] * len(ranks), printed
    return printed


def merge(*folders):
    text = harness.execute(harness.STALLBLAME, "report", *folders).stdout
    return harness.Run(folders[0], "", text, harness.report(*folders))


def ranks_of(run):
    return [process["rank"] for process in run.json["processes"]]


def assert_merged(run):
    assert ranks_of(run) == list(range(RANKS)), run.text
    assert all(process["complete"] for process in run.json["processes"]), run.text
    stall = stall_at(run, "rank.py", "compute waits")
    assert (stall["count"], len(stall["processes"])) == (RANKS, RANKS), run.text
    cause = kernel_cause(run, stall, "compute")
    assert cause["site"]["line"] == line_of("rank.py", "compute launches")
    assert cause["ns"] > RANKS * LEAST_WAIT_NS, run.text


def assert_one_report(printed, folder):
    saved = (folder / "report.txt").read_text()
    assert printed.count("rank.py:") == saved.count("rank.py:") > 0, printed


def record_family(tmp_path, method):
    command = [sys.executable, FOLDER / "children.py", method]
    return harness.record(tmp_path / "recording", *command, env=VARIABLES)


@pytest.mark.parametrize(
    "method",
    [
        "fork_before_cuda",
        "spawn",
        "forkserver",
        "dismissed_worker",
        "fork_and_exec",
        "exec_in_place",
    ],
)
def test_parent_and_child_share_one_report(tmp_path, method):
    run = record_family(tmp_path, method)
    pids = [process["pid"] for process in run.json["processes"]]
    assert (len(pids), len(set(pids))) == (2, 1 if method == "exec_in_place" else 2), run.text
    stall = stall_at(run, "children.py", "waits")
    assert len(stall["processes"]) == 2
    for kernel in ("in_parent", "in_child"):
        assert kernel_cause(run, stall, kernel)["ns"] > LEAST_WAIT_NS, run.text
    assert_one_report_of_children(run)
    assert all(process["complete"] for process in run.json["processes"]), run.text
    assert (
        harness.execute(harness.STALLBLAME, "check", "--max-stall", "1h", run.folder).returncode
        == 0
    )


def test_a_worker_that_is_ended_in_a_wait_is_incomplete(tmp_path):
    run = record_family(tmp_path, "stuck_worker")
    assert sorted(process["complete"] for process in run.json["processes"]) == [False, True]


def test_recording_goes_on_after_a_failed_exec(tmp_path):
    run = record_family(tmp_path, "failed_exec")
    assert [process["complete"] for process in run.json["processes"]] == [True]
    assert stall_at(run, "children.py", "waits")["count"] == 2


def assert_one_report_of_children(run):
    verdict = merge(run.folder).text.splitlines()[0]
    assert "children.py:" in verdict
    assert (run.text.count(verdict), run.text.count("Start-up took")) == (1, 1), run.text


def test_a_child_forked_after_cuda_began_leaves_the_recording_alone(tmp_path):
    run = record_family(tmp_path, "fork_after_cuda")
    assert [process["complete"] for process in run.json["processes"]] == [True], run.text
    assert "cuStreamSynchronize" not in [stall["call"] for stall in run.json["stalls"]]
    stall = stall_at(run, "children.py", "waits")
    assert kernel_cause(run, stall, "in_parent")["ns"] > LEAST_WAIT_NS, run.text
    assert_one_report_of_children(run)


@needs_mpirun
def test_run_around_mpirun(tmp_path):
    run = harness.record(tmp_path / "job", *MPIRUN, *MPI_RANK_SCRIPT, env=VARIABLES)
    assert_merged(run)
    assert stall_at(run, "rank.py", "compute waits")["spread"]["odd_rank"] == SLOW_RANK, run.text
    assert_one_report(run.text, run.folder)


@needs_mpirun
@pytest.mark.parametrize("wrapper", [[harness.EXEC_WRAPPER], [harness.STALLBLAME, "run", "--"]])
def test_mpirun_around_the_wrapper(tmp_path, wrapper):
    folder = tmp_path / "job"
    env = harness.environment(**VARIABLES, STALLBLAME_OUTPUT=folder)
    done = harness.execute(*MPIRUN, *wrapper, *MPI_RANK_SCRIPT, env=env)
    assert done.returncode == 0, done.stderr
    assert_merged(merge(folder))
    assert_one_report(done.stderr, folder)
    assert f"stallblame report {folder}" in done.stderr


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_rank_0_alone_speaks(tmp_path, launcher):
    first, *others = run_ranks([tmp_path] * RANKS, launcher)
    assert_merged(merge(tmp_path))
    assert_one_report(first, tmp_path)
    assert others == [""] * (RANKS - 1)


def test_torchruns_rank_wins_over_that_of_the_srun_which_started_it(tmp_path):
    one_task = {"SLURM_PROCID": 0, "SLURM_NTASKS": 1, "SLURM_STEP_NUM_TASKS": 1}
    run_ranks([tmp_path] * RANKS, variables=lambda rank: one_task)
    assert_merged(merge(tmp_path))


@pytest.fixture(scope="module")
def uneven_job(tmp_path_factory):
    """Two folders, as on two nodes. One rank computes for 900 ms, and the others for 150 ms."""
    first, second = (tmp_path_factory.mktemp("node") for _ in range(2))
    run_ranks([first, first, second, second], slow=[SLOW_RANK])
    return merge(second, first)


def test_several_folders_merge_by_site(uneven_job):
    assert_merged(uneven_job)


def test_spread_names_the_odd_rank(uneven_job):
    stall = stall_at(uneven_job, "rank.py", "compute waits")
    totals = sorted(process["total_ns"] for process in stall["processes"])
    spread = stall["spread"]
    assert (spread["min_ns"], spread["max_ns"]) == (totals[0], totals[-1])
    assert totals[1] <= spread["median_ns"] <= totals[2]
    assert (spread["odd_rank"], spread["odd_ns"]) == (SLOW_RANK, totals[-1]), uneven_job.text
    assert f"rank {SLOW_RANK}" in uneven_job.text


def test_nccl_kernels_are_communication(uneven_job):
    causes = [cause for stall in uneven_job.json["stalls"] for cause in stall["causes"]]
    kernels = {c["name"]: c["communication"] for c in causes if c["kind"] == "kernel"}
    assert kernels == {"compute": False, "ncclDevKernel_AllReduce_Sum_f32_RING_LL": True}
    assert "communication" in uneven_job.text


def assert_collective_is_added_up(run):
    (collective,) = run.json["collectives"]
    assert "AllReduce" in collective["name"]
    assert collective["site"]["line"] == line_of("rank.py", "collective launches")
    assert (collective["count"], collective["last_rank"]) == (1, None), run.text
    assert collective["mean_ns"] > 200 * MS


def test_a_kernel_that_only_has_nccls_name_accuses_nobody(uneven_job):
    assert_collective_is_added_up(uneven_job)


def test_ranks_with_a_gpu_each_share_none(uneven_job):
    processes = uneven_job.json["processes"]
    assert len({device["uuid"] for p in processes for device in p["devices"]}) == RANKS
    assert uneven_job.json["shared_gpus"] == []


def test_says_first_that_ranks_share_a_gpu(tmp_path):
    # A slow rank keeps them all alive for long enough to overlap on a busy machine.
    run_ranks([tmp_path] * RANKS, slow=[SLOW_RANK], variables=lambda rank: gpu_of(min(rank, 2)))
    run = merge(tmp_path)
    (shared,) = run.json["shared_gpus"]
    assert [ranks_of(run)[process] for process in shared["processes"]] == [2, 3]
    assert shared["uuid"] == run.json["processes"][2]["devices"][0]["uuid"]
    assert "share" in run.text.split("\n\n")[0], run.text


def as_host(rank):
    """Gives each pair of ranks a host name, and a clock that is days from the other pair's."""
    node = rank // 2
    namespaces = ["--map-root-user", "--uts", "--time", f"--monotonic={node * 500_000}"]
    return ["unshare", *namespaces, "--fork", "sh", "-c", f'hostname node{node} && exec "$@"', "sh"]


def test_hosts_clocks_are_not_compared(tmp_path):
    if not shutil.which("unshare") or harness.execute(*as_host(2), "true").returncode:
        pytest.skip("needs user, UTS and time namespaces")
    run_ranks([tmp_path] * RANKS, slow=[SLOW_RANK], prefix=as_host)
    run = merge(tmp_path)
    assert [p["host"] for p in run.json["processes"]] == ["node0", "node0", "node1", "node1"]
    assert_merged(run)
    assert_collective_is_added_up(run)
    assert max(process["wall_ns"] for process in run.json["processes"]) < 3_600_000 * MS
