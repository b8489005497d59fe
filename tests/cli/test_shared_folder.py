"""Who reports on a folder that several programs record into, and which of them are one job."""

import shutil

import harness
import pytest
from cli_support import assert_refused, stallblame
from harmless import QUICK, TRIAL, calls, notes, preloaded, succeed
from harness import EXEC_WRAPPER

LOOP = 'for i in $(seq "$1"); do "$0" steady 1; cd /; done >/dev/null; exit 3'
SUMMED = "Summed over"


def launches(*arguments):
    """`steady N` makes N + 1."""
    return calls(harness.report(*arguments), "cuLaunchKernel")


@pytest.mark.parametrize(
    ("shell", "settings", "count"),
    [
        ("sh", {}, 3),
        ("bash", {"STALLBLAME_OUTPUT": "rec"}, 3),
        ("sh", {"PMI_RANK": 0, "PMI_JOBID": 7}, 3),
        pytest.param("sh", {}, 200, marks=pytest.mark.slow),
    ],
)
def test_a_script_gets_one_report(tmp_path, shell, settings, count):
    env = harness.environment(**QUICK | settings)
    done = harness.execute(EXEC_WRAPPER, shell, "-c", LOOP, TRIAL, count, env=env, cwd=tmp_path)
    (folder,) = tmp_path.iterdir()
    assert done.returncode == 3
    assert done.stderr.startswith((folder / "report.txt").read_text())
    assert done.stderr.count(SUMMED) == 1
    assert launches(folder) == 2 * count


def test_a_tool_that_closes_stderr_still_reports(tmp_path):
    env = harness.environment(**QUICK)
    words = ["xargs", "-n", 1, TRIAL, "steady"]
    done = harness.execute(EXEC_WRAPPER, *words, input="1 2", env=env, cwd=tmp_path)
    assert done.stderr == next(tmp_path.glob("*/report.txt")).read_text()
    assert SUMMED in done.stderr


LIKE_GO = """
__attribute__((section(".note.go.buildid"), aligned(4), used))
static const struct { int sizes[2], type; char name[4], id[4]; } note = {{4, 4}, 4, "Go", "id"};
int main(int argc, char **argv) { syscall(SYS_exit_group, system(argv[1])); }
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a compiler")
def test_the_report_is_not_left_to_a_launcher_that_exits_as_go_does(tmp_path):
    headers = ["-includestdlib.h", "-includeunistd.h", "-includesys/syscall.h"]
    built = harness.execute("cc", *headers, "-xc", "-", "-o", tmp_path / "go", input=LIKE_GO)
    assert built.returncode == 0, built.stderr
    env = harness.environment(**QUICK)
    done = succeed(EXEC_WRAPPER, "./go", f"exec {TRIAL} steady 1", env=env, cwd=tmp_path)
    assert done.stderr == next(tmp_path.glob("*/report.txt")).read_text()


def test_a_program_that_is_given_a_folder_of_its_own_reports_itself(tmp_path):
    script = 'for i in 1 2; do STALLBLAME_OUTPUT=$PWD/$i "$0" steady 1; done; exit'
    succeed(EXEC_WRAPPER, "sh", "-c", script, TRIAL, env=harness.environment(**QUICK), cwd=tmp_path)
    assert sorted(path.parent.name for path in tmp_path.glob("*/report.txt")) == ["1", "2"]


def test_a_second_job_is_reported_alone_and_the_first_is_kept(tmp_path):
    env = preloaded(tmp_path, STALLBLAME_REPORT=1)
    first, second = (succeed(TRIAL, "steady", size, env=env).stderr for size in (1, 10))
    assert SUMMED not in second
    assert [(tmp_path / name).read_text() for name in ("report-1.txt", "report.txt")] == [
        first,
        second,
    ]
    assert "job 2 of 2" in notes(harness.report(tmp_path))["other-jobs"]
    assert launches(tmp_path) == 11
    assert [launches("--job", job, tmp_path) for job in (1, 2, "All")] == [2, 11, 13]
    assert_refused(stallblame("report", "--job", 3, tmp_path), "it holds 2")


def test_commands_with_one_name_are_one_job(tmp_path):
    for size in 1, 10:
        succeed(TRIAL, "steady", size, env=preloaded(tmp_path, STALLBLAME_JOB="sweep"))
    assert launches(tmp_path) == 13


@pytest.mark.parametrize("ports", [(29500, 29500), (29500, 29501)])
def test_two_torchruns_in_one_allocation_are_two_jobs(tmp_path, ports):
    job = {"SLURM_JOB_ID": 7, "TORCHELASTIC_RUN_ID": "none", "WORLD_SIZE": 2}
    for size, port in zip((1, 10), ports, strict=True):
        for rank in 1, 0:
            env = preloaded("", RANK=rank, MASTER_PORT=port, **job)
            succeed(TRIAL, "steady", size, env=env, cwd=tmp_path)
    assert sorted(map(launches, tmp_path.iterdir())) == ([22] if len(set(ports)) == 1 else [4, 22])


BATCH = {"SLURM_JOB_NAME": "x", "SLURM_PROCID": 0, "SLURM_NTASKS": 1, "SLURM_NNODES": 1}
SRUN = {"SLURM_STEP_ID": 0, "SLURM_NNODES": 2}


@pytest.mark.parametrize(
    ("variables", "rank"),
    [
        (BATCH | {"LOCAL_RANK": 3, "NODE_RANK": 0, "WORLD_SIZE": 4}, 3),
        (BATCH | {"LOCAL_RANK": 3, "MASTER_PORT": 1234}, 3),
        (SRUN | {"SLURM_PROCID": 1, "SLURM_NTASKS": 2, "LOCAL_RANK": 0, "WORLD_SIZE": 8}, 4),
        (SRUN | {"SLURM_PROCID": 5, "SLURM_NTASKS": 8, "LOCAL_RANK": 1, "WORLD_SIZE": 8}, 5),
        (SRUN | {"SLURM_PROCID": 5, "SLURM_STEP_NUM_TASKS": 8, "RANK": 0, "WORLD_SIZE": 8}, 5),
        (SRUN | {"SLURM_PROCID": 1, "RANK": 6, "LOCAL_RANK": 2, "WORLD_SIZE": 8}, 6),
        ({"LOCAL_RANK": 1}, None),
    ],
    ids=["own ranks", "spawn", "a task a node", "a task a rank", "stale", "torchrun", "no job"],
)
def test_lightnings_ranks(tmp_path, variables, rank):
    succeed(TRIAL, "steady", 1, env=preloaded(tmp_path, **variables))
    assert harness.report(tmp_path)["processes"][0]["rank"] == rank
