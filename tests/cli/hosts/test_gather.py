"""`gather` gives the report that all the hosts' folders would give together."""

import json
import shutil
import signal
import socket
import sys
from pathlib import Path

import harness
import pytest
from cli_support import assert_refused, stallblame, started, wait_until
from harness import MS
from synthetic.programs import Program
from synthetic.reading import note_ids

SRUN = [sys.executable, harness.SUPPORT / "fake_srun.py"]
HOSTS, RANKS = 3, 6


def rank_of(rank, host, world_size=RANKS, calls=300):
    process = Program(seed=rank, calls=calls, lines=20).process
    process.host, process.pid, process.rank, process.world_size = host, 100 + rank, rank, world_size
    return process


@pytest.fixture(scope="module")
def disks(tmp_path_factory):
    """A folder for each host, with its recording in `rec`."""
    top = tmp_path_factory.mktemp("disks")
    for rank in range(RANKS):
        rank_of(rank, f"n{rank // 2}").write(top / f"n{rank // 2}" / "rec")
    return sorted(top.iterdir())


def recordings(disks):
    return [disk / "rec" for disk in disks]


def gather(*arguments, **options):
    done = stallblame("gather", "--format", "json", *arguments, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def ranks_of(result):
    return [process["rank"] for process in result["processes"]]


def warnings_of(result):
    return {note["id"]: note["text"] for note in result["notes"] if note["level"] == "warning"}


@pytest.mark.parametrize("manner", [[], ["--label"], ["--cut", 4095], ["--label", "--cut", 1500]])
def test_the_report_is_the_same_however_the_launcher_mixes_the_output(disks, manner):
    assert gather("rec", "--", *SRUN, *manner, *disks, "--") == harness.report(*recordings(disks))


@pytest.mark.parametrize("flags", [["--all"], ["--to", "20ms", "--stacks"]])
def test_formats_and_options_work_as_in_report(disks, flags):
    gathered = stallblame("gather", *flags, "rec", "--", *SRUN, *disks, "--")
    assert gathered.stdout == stallblame("report", *flags, *recordings(disks)).stdout != ""


def test_the_page_lacks_only_what_needs_the_single_calls(disks, tmp_path):
    stallblame("gather", "-o", tmp_path / "page.html", "rec", "--", *SRUN, *disks, "--")
    whole = stallblame("report", "--format", "html", *recordings(disks)).stdout
    assert (tmp_path / "page.html").read_text().count('"launchNs"') == whole.count('"launchNs"') > 0


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")
@pytest.mark.parametrize("flags", [[], ["--tag-output"]])
def test_through_mpirun(tmp_path, flags):
    for rank in range(4):
        rank_of(rank, f"n{rank}", 4, calls=1500).write(tmp_path / f"n{rank}" / "my rec")
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *flags]
    mpirun += ["--mca", "oob_tcp_if_include", "lo", "--host", "localhost:4", "-n", 4]
    on_own_disk = ["sh", "-c", 'cd "n$OMPI_COMM_WORLD_RANK" && exec "$@"', "sh"]
    gathered = gather("my rec", "--", *mpirun, *on_own_disk, cwd=tmp_path)
    assert gathered == harness.report(*tmp_path.glob("*/my rec"))


def test_a_launcher_may_pass_the_command_through_a_shell_as_ssh_does(tmp_path):
    folder = rank_of(0, "n0", 1).write(tmp_path / "it's $HOME; rec")
    assert gather(folder, "--", "sh", "-c", 'sh -c "$*"', "sh") == harness.report(folder)


def test_hosts_that_see_one_folder_count_it_once(disks):
    twice = [*disks, *disks]
    assert gather("rec", "--", *SRUN, *twice, "--") == harness.report(*recordings(disks))


def test_ranks_that_no_host_took_from_a_shared_folder_are_read_here_or_named(tmp_path):
    rank_of(0, socket.gethostname(), 2).write(tmp_path / "host" / "rec")
    folder = rank_of(1, "elsewhere", 2).write(tmp_path / "host" / "rec")
    launcher = [*SRUN, tmp_path / "host", "--"]
    assert gather(folder, "--", *launcher) == harness.report(folder)
    unseen = gather("rec", "--", *launcher, cwd=tmp_path)
    assert ranks_of(unseen) == [0]
    assert "elsewhere-101-" in warnings_of(unseen)["damaged-process"]


def with_third_host_as(name, disks, tmp_path):
    return [*disks[:2], Path(shutil.copytree(disks[2], tmp_path / name))]


def assert_lacks_third_host(result, why):
    assert ranks_of(result) == [0, 1, 2, 3]
    warnings = warnings_of(result)
    assert f"Host {socket.gethostname()} is left out: {why}" in warnings["failed-host"]
    assert "ranks 4-5 of 6" in warnings["missing-ranks"]


def test_a_host_that_dies_is_named_and_the_rest_reported(disks, tmp_path):
    result = gather("rec", "--", *SRUN, *with_third_host_as("dies", disks, tmp_path), "--")
    assert_lacks_third_host(result, "it did not finish")
    assert "code 137" in warnings_of(result)["failed-launcher"]


def test_a_host_without_the_folder_is_named(disks, tmp_path):
    result = gather("rec", "--", *SRUN, *disks[:2], tmp_path, "--")
    assert_lacks_third_host(result, "cannot read the recording rec")
    assert note_ids(result, "warning")[:2] == ["failed-host", "missing-ranks"]
    assert "failed-launcher" not in note_ids(result, "warning")
    assert (
        "warning: Host "
        in stallblame("gather", "rec", "--", *SRUN, *disks[:2], tmp_path, "--").stdout
    )


def test_ctrl_c_reports_on_the_hosts_that_have_answered(disks, tmp_path):
    hosts = with_third_host_as("hangs", disks, tmp_path)
    script = '"$@"; touch answered; exec sleep 600'
    launcher = ["sh", "-c", script, "sh", *SRUN, *hosts[:2], "--"]
    command = [harness.STALLBLAME, "gather", "--format", "json", "rec", "--", *launcher]
    with started(*command, cwd=tmp_path) as gathering:
        wait_until((tmp_path / "answered").exists)
        gathering.send_signal(signal.SIGINT)
        result = json.loads(gathering.communicate(timeout=60)[0])
    assert ranks_of(result) == [0, 1, 2, 3]
    assert "was stopped" in warnings_of(result)["failed-launcher"]


@pytest.mark.slow
def test_a_host_that_hangs_is_given_up_after_the_timeout(disks, tmp_path):
    hosts = with_third_host_as("hangs", disks, tmp_path)
    result = gather("--timeout", 5, "rec", "--", *SRUN, *hosts, "--")
    assert_lacks_third_host(result, "it did not finish")


def test_a_hung_job_is_seen_hanging(tmp_path):
    for rank in range(2):
        process = rank_of(rank, f"n{rank}", 2)
        end = max(call.until for call in process.calls) + 100 * MS
        process.launch("endless", end, site=90)
        process.call("cuStreamSynchronize", end + MS, None, stream=process.legacy, site=91)
        process.heartbeat(end + 60_000 * MS)
        process.write(tmp_path / f"n{rank}" / "rec", end=None)
    hosts = sorted(tmp_path.iterdir())
    result = gather("rec", "--", *SRUN, *hosts, "--")
    assert result["verdict"]["kind"] == "hang"
    assert result == harness.report(*recordings(hosts))


def test_a_host_with_only_an_earlier_job_is_left_out(tmp_path):
    script = 'STALLBLAME_OUTPUT="$0/rec" exec "$@"'
    for host, job in ("old", 41), ("new", 42):
        variables = {"SLURM_JOB_ID": job, "SLURM_STEP_ID": 0, "SLURM_PROCID": int(host == "old")}
        variables |= {"SLURM_NTASKS": 2, "SLURM_STEP_NUM_TASKS": 2, "STALLBLAME_REPORT": 0}
        rename = ["unshare", "--map-root-user", "--uts", "sh", "-c", f"hostname {host}; {script}"]
        program = [harness.EXEC_WRAPPER, harness.BUILD / "tests/benchmarks/irregular_calls", 10]
        if not shutil.which("unshare") or harness.execute(*rename, "x", "true").returncode:
            pytest.skip("needs user namespaces")
        harness.execute(*rename, tmp_path / host, *program, env=harness.environment(**variables))
    result = gather("rec", "--", *SRUN, *tmp_path.iterdir(), "--")
    assert [process["host"] for process in result["processes"]] == ["new"]
    assert "Host old is left out" in warnings_of(result)["failed-host"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["rec"], "needs a launcher"),
        (["--", "env"], "needs the folder"),
        (["rec", "--", "no-such-launcher"], "cannot run no-such-launcher"),
        (["rec", "--", "true"], "no host sent a recording"),
        (["rec", "--", "env"], "cannot read the recording rec"),
        (["--format", "perfetto", "rec", "--", "env"], "stay on their hosts"),
        (["--timeout", "soon", "rec", "--", "env"], "--timeout"),
    ],
)
def test_refusals(tmp_path, arguments, cause):
    assert_refused(stallblame("gather", *arguments, cwd=tmp_path), cause)
