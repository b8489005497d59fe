"""Long recordings stay under their limit where no `run` supervises them."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import sys
from pathlib import Path

import harness
import pytest
from cli_support import stallblame, started, wait_until
from long_job import DiskPeak, helpers_of
from nccl_recording import JOB, mock_environment
from python_scripts import FOLDER, VARIABLES, line_of
from synthetic.reading import note_ids

pytestmark = pytest.mark.unsanitized

LIMIT_BYTES = 1_000_000
SCRIPT = [sys.executable, FOLDER / "long_running.py"]
AS_FIRST_PROCESS = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]


def as_host(name):
    script = f'hostname {name} && exec "$@"'
    return ["unshare", "--map-root-user", "--uts", "sh", "-c", script, "sh"]


def side_by_side(*prefixes):
    """A launcher that runs its command once behind each prefix."""
    return ["sh", "-c", "".join(f'{shlex.join(p)} "$@" & ' for p in prefixes) + "wait", "sh"]


def need(prefix):
    if not shutil.which("unshare") or harness.execute(*prefix, "true").returncode:
        pytest.skip("needs user namespaces")


class Job:
    def __init__(self, tmp_path):
        self.folder, self.switch = tmp_path / "rec", tmp_path / "go-on"
        self.switch.touch()

    def start(self, *command, driver="simulator", **variables):
        own = {"STALLBLAME_OUTPUT": self.folder, "STALLBLAME_MAX_SIZE": LIMIT_BYTES}
        own |= {"STALLBLAME_REPORT": 0, "GO_ON": self.switch, "SIMCUDA_CONTEXT_MS": 0}
        return started(*command, env=harness.environment(driver, **VARIABLES | own | variables))

    def wait_for(self, pattern, count=1):
        wait_until(lambda: len(list(self.folder.glob(pattern))) == count)

    def stop(self, *programs):
        """Returns what each saw."""
        self.switch.unlink()
        return [json.loads(program.stdout.readline()) for program in programs]

    def helpers(self):
        return helpers_of(self.folder)

    def retention_pids(self):
        return [pid for pid, name in self.helpers().items() if name == "stallblame-keep"]


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def waits_in(result):
    line = line_of("long_running.py", "step waits")
    (stall,) = harness.stalls_at(result, "long_running.py", line)
    return stall


def assert_whole(result, seen):
    assert waits_in(result)["count"] == sum(each["steps"] for each in seen)
    assert all(process["complete"] for process in result["processes"])
    assert not note_ids(result, "warning")


@pytest.mark.gpu_quick
def test_under_a_bare_preload_detail_is_dropped_and_the_totals_are_exact(job, driver):
    variables = {"LD_PRELOAD": harness.SHIM, "STALLBLAME_REPORT": 1}
    with DiskPeak(job.folder) as disk, job.start(*SCRIPT, driver=driver, **variables) as program:
        job.wait_for("*.head.zst")
        assert note_ids(harness.report(job.folder), "warning") == ["incomplete"]
        seen = job.stop(program)
        printed = program.communicate(timeout=60)[1]
    assert "long_running.py:" in printed
    assert "warning" not in printed
    assert seen[0]["signals"] == []
    assert not seen[0]["has_children"]
    assert_whole(harness.report(job.folder), seen)
    assert 0 < disk.bytes <= LIMIT_BYTES
    wait_until(lambda: not job.helpers())
    assert not list(job.folder.glob("*.lock"))


@pytest.mark.parametrize("kind", ["subreaper", "first process"])
def test_a_program_that_adopts_orphans_gets_no_child_and_can_close_its_output(job, kind):
    prefix = AS_FIRST_PROCESS if kind == "first process" else []
    if prefix:
        need(prefix)
    closes = [] if prefix else ["close-output"]
    with job.start(*prefix, harness.EXEC_WRAPPER, *SCRIPT, kind, *closes) as program:
        job.wait_for("*.totals")
        seen = job.stop(program)
        assert program.stdout.read() == ""
        program.communicate("\n", timeout=60)
    assert (seen[0]["signals"], seen[0]["has_children"]) == ([], False)
    assert_whole(harness.report(job.folder), seen)


@pytest.mark.parametrize("kind", ["plain", "subreaper"])
def test_nothing_outlives_the_programs_exec(job, kind):
    """A subreaper's go-between would keep its old memory."""
    with job.start(harness.EXEC_WRAPPER, *SCRIPT, kind, "exec") as program:
        job.wait_for("*.totals")
        seen = job.stop(program)
        wait_until(lambda: not job.helpers())
        assert program.poll() is None
        program.communicate("\n", timeout=60)
    assert waits_in(harness.report(job.folder))["count"] == seen[0]["steps"]


def test_a_short_program_starts_nothing(job):
    with job.start(harness.EXEC_WRAPPER, *SCRIPT, STALLBLAME_MAX_SIZE="1GB") as program:
        job.wait_for("*.000001.sbr")
        assert not job.helpers()
        job.stop(program)
        program.wait(timeout=60)
    assert {path.suffix for path in job.folder.iterdir()} == {".sbr"}


def test_a_program_that_has_added_a_seccomp_filter_starts_nothing(job):
    with job.start(harness.EXEC_WRAPPER, *SCRIPT, "forbid-mount") as program:
        wait_until(lambda: sum(p.stat().st_size for p in job.folder.glob("*")) > LIMIT_BYTES / 2)
        assert not job.helpers()
        job.stop(program)
        assert program.wait(timeout=60) == 0
    assert {path.suffix for path in job.folder.iterdir()} == {".sbr"}


def test_when_the_program_is_killed_retention_saves_the_totals_and_ends(job):
    with job.start(harness.EXEC_WRAPPER, *SCRIPT) as program:
        job.wait_for("*.totals")
        pid = min(job.retention_pids())
        assert os.getsid(pid) != os.getsid(program.pid)
        held = {str(link.readlink()) for link in Path(f"/proc/{pid}/fd").glob("[012]")}
        assert held == {"/dev/null"}
    wait_until(lambda: not job.helpers())
    saved = harness.report(job.folder)
    next(job.folder.glob("*.totals")).unlink()
    assert saved["processes"][0]["wall_ns"] == harness.report(job.folder)["processes"][0]["wall_ns"]


def kill_and_await_successor(job, name):
    def named():
        return {pid for pid, its_name in job.helpers().items() if its_name == name}

    wait_until(named)
    victims = named()
    os.kill(min(victims), signal.SIGKILL)
    wait_until(lambda: named() - victims)


@pytest.mark.slow
def test_helpers_that_are_killed_are_replaced_and_nothing_is_lost(job):
    with job.start(harness.EXEC_WRAPPER, *SCRIPT) as program:
        job.wait_for("*.totals")
        kill_and_await_successor(job, "stallblame-pack")
        kill_and_await_successor(job, "stallblame-keep")
        job.wait_for("*.head.zst")
        kill_and_await_successor(job, "stallblame-copy")
        kill_and_await_successor(job, "stallblame-keep")
        seen = job.stop(program)
        assert program.wait(timeout=60) == 0
    assert_whole(harness.report(job.folder), seen)
    wait_until(lambda: not job.helpers())


@pytest.mark.slow
def test_after_all_helpers_were_killed_the_report_says_which_part_it_lacks(job):
    with job.start(harness.EXEC_WRAPPER, *SCRIPT) as program:
        job.wait_for("*.head.zst")
        os.killpg(os.getpgid(min(killed := job.retention_pids())), signal.SIGKILL)
        wait_until(lambda: set(job.retention_pids()) - set(killed))
        job.stop(program)
        assert program.wait(timeout=60) == 0
    result = harness.report(job.folder)
    assert result["processes"][0]["complete"]
    assert note_ids(result, "warning") == ["detail-dropped"]


@pytest.mark.slow
def test_eight_ranks_on_two_hosts_share_a_folder(job):
    need(as_host("node0"))
    with contextlib.ExitStack() as stack:
        ranks = [
            stack.enter_context(
                job.start(
                    *as_host(f"node{rank // 4}"),
                    harness.EXEC_WRAPPER,
                    *SCRIPT,
                    RANK=rank,
                    WORLD_SIZE=8,
                    SIMCUDA_UUID_SEED=rank + 1,
                )
            )
            for rank in range(8)
        ]
        job.wait_for("*.head.zst", 8)
        assert note_ids(harness.report(job.folder), "warning") == ["incomplete"]
        seen = job.stop(*ranks)
        assert [rank.wait(timeout=60) for rank in ranks] == [0] * 8
    result = harness.report(job.folder)
    assert_whole(result, seen)
    assert [each["count"] for each in waits_in(result)["threads"]] == [s["steps"] for s in seen]
    both = side_by_side(as_host("node0"), as_host("node1"))
    gathered = stallblame("gather", "--format", "json", job.folder, "--", *both)
    assert json.loads(gathered.stdout) == result


@pytest.mark.slow
def test_run_and_the_ranks_of_another_host_each_see_to_their_own(job):
    need(as_host("other"))
    both = side_by_side([], as_host("other"))
    with job.start(harness.STALLBLAME, "run", "-o", job.folder, "--all", *both, *SCRIPT) as run:
        job.wait_for("*.head.zst", 2)
        assert list(job.helpers().values()).count("stallblame-pack") == 1
        seen = job.stop(run, run)
        assert f"{sum(each['steps'] for each in seen):,} calls" in run.communicate(timeout=60)[1]
    assert_whole(harness.report(job.folder), seen)


@pytest.mark.slow
def test_stragglers_and_steps_cover_the_whole_run_of_ranks_on_their_own_disks(job, tmp_path):
    need(as_host("node0"))
    steps, disks = 12000, [tmp_path / "node0", tmp_path / "node1"]
    with contextlib.ExitStack() as stack:
        ranks = []
        for rank in range(4):
            disk = disks[rank // 2]
            own = mock_environment(RANK=rank, WORLD_SIZE=4, STALLBLAME_OUTPUT=disk / "rec")
            own |= {"SIMCUDA_UUID_SEED": rank + 1, "STALLBLAME_MAX_SIZE": LIMIT_BYTES}
            command = [harness.EXEC_WRAPPER, JOB, "late_host", tmp_path / "meet", 4, steps, 1, 120]
            ranks.append(stack.enter_context(job.start(*as_host(disk.name), *command, **own)))
        assert [rank.wait(timeout=120) for rank in ranks] == [0] * 4
    assert len(list(tmp_path.glob("*/rec/*.head.zst"))) == 4
    srun = [sys.executable, harness.SUPPORT / "fake_srun.py", *disks, "--"]
    result = json.loads(stallblame("gather", "--format", "json", "rec", "--", *srun).stdout)
    assert not note_ids(result, "warning")
    assert [collective["count"] for collective in result["collectives"]] == [steps]
    assert result["steps"]["count"] == pytest.approx(steps, abs=1)
    straggler = result["stragglers"][0]
    assert straggler["rank"] == 2
    assert straggler["cost_ns"] > steps * harness.MS / 2
