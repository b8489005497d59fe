"""`stallblame run`: folders, exit codes, signals, the terminal and packing."""

import contextlib
import ctypes
import os
import re
import resource
import select
import signal
import sys
from pathlib import Path

import harness
import pytest
from cli_program import COMMAND, VERDICT
from cli_support import assert_refused, children_of, on_terminal, stallblame, started, wait_until
from harness import STALLBLAME

ZSTD_CHECKSUM_FLAG = 0x04
PASSED_SIGNALS = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2"]


def test_reports_saves_and_exits_as_the_program(tmp_path):
    run = harness.record(tmp_path / "rec", *COMMAND, "ready", "stall", "exit=7", exit_code=7)
    assert run.stdout == "ready\n"
    assert VERDICT in run.text.splitlines()[0]
    assert (run.folder / "report.txt").read_text() == run.text
    assert run.folder.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in run.folder.iterdir()} == {0o600}


def test_each_run_gets_a_fresh_folder(tmp_path):
    for _ in range(2):
        done = stallblame("run", *COMMAND, "chdir", "stall=1", cwd=tmp_path)
        name = done.stderr.split()[-1]
        assert re.fullmatch(r"stallblame-\d{8}-\d{6}(-2)?", name)
        assert len(harness.report(tmp_path / name)["processes"]) == 1
    assert len(os.listdir(tmp_path)) == 2


def test_takes_report_flags(tmp_path):
    assert "By thread:" in harness.record(tmp_path, *COMMAND, "stall=1", flags=["--threads"]).text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "needs a program"),
        (["--format", "json", "true"], "unknown option '--format'"),
        (["no-such-program"], "no such command"),
        (["-o", "a/b/c", "no-such-program"], "no such command"),
        (["notes"], "try ./notes"),
        (["./notes"], "Permission denied"),
        (["-o", "notes", "true"], "Not a directory"),
        (["-o", "notes/rec", "true"], "Not a directory"),
        (["-o", "", "true"], "needs a folder"),
    ],
)
def test_bad_input_leaves_nothing(tmp_path, words, cause):
    (tmp_path / "notes").write_text("precious")
    assert_refused(stallblame("run", *words, cwd=tmp_path), cause)
    assert os.listdir(tmp_path) == ["notes"]
    assert (tmp_path / "notes").read_text() == "precious"


def test_refuses_a_folder_with_an_earlier_run(tmp_path):
    (tmp_path / "n1-1-00000000.000000.sbr.zst").write_text("precious")
    assert_refused(stallblame("run", "-o", tmp_path, "echo", "ran"), "earlier run")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_says_why_nothing_was_recorded(tmp_path):
    done = stallblame("run", "sh", "-c", "cat; exit 3", input="mine", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (3, "mine")
    (line,) = done.stderr.splitlines()
    assert "nothing was recorded" in line
    assert "no CUDA call" in line
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGALRM])
def test_reports_after_a_kill(tmp_path, number):
    run = harness.record(tmp_path, *COMMAND, "stall", f"kill={number:d}", exit_code=128 + number)
    assert VERDICT in run.text
    assert not run.json["processes"][0]["complete"]


@pytest.mark.parametrize("name", PASSED_SIGNALS)
def test_passes_signals_on(tmp_path, name):
    number = signal.Signals[name]
    with started(STALLBLAME, "run", "-o", tmp_path, *COMMAND, f"count-signals={number:d}") as run:
        assert run.stdout.readline() == "ready\n"
        run.send_signal(number)
        assert run.stdout.readline() == "signals: 1\n"
        assert run.wait(60) == 0


@pytest.mark.parametrize("launcher", [[], ["setsid"]], ids=["same group", "own group"])
def test_ctrl_c_arrives_once_and_spares_the_report(tmp_path, launcher):
    program = [*launcher, *COMMAND, "stall", f"count-signals={signal.SIGINT:d}"]
    with on_terminal(STALLBLAME, "run", "-o", tmp_path, *program) as terminal:
        terminal.read(until="ready")
        # Two signals that are pending together count as one, so hold the second back.
        terminal.process.send_signal(signal.SIGSTOP)
        os.waitpid(terminal.process.pid, os.WUNTRACED)
        terminal.type(b"\x03")
        terminal.read(until="^C")
        terminal.process.send_signal(signal.SIGCONT)
        assert "signals: 1" in terminal.read()
        assert "kernel busy" in terminal.seen
        assert terminal.process.wait(60) == 0
    assert "\033" not in (tmp_path / "report.txt").read_text()


def to_group(run):
    os.killpg(run.pid, signal.SIGTERM)


def to_each_process(run):
    """As Slurm and systemd do."""
    for pid in [run.pid, *children_of(run)]:
        os.kill(pid, signal.SIGTERM)


def to_run_and_then_group(run):
    """As `timeout` does."""
    run.terminate()
    to_group(run)


def to_those_named_stallblame(run):
    for pid in [run.pid, *children_of(run)]:
        if b"stallblame" in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[0]:
            os.kill(pid, signal.SIGTERM)


@pytest.mark.parametrize(
    "send", [to_group, to_each_process, to_run_and_then_group, to_those_named_stallblame]
)
def test_sigterm_arrives_once(tmp_path, send):
    program = [*COMMAND, f"count-signals={signal.SIGTERM:d}"]
    with started(STALLBLAME, "run", "-o", tmp_path, *program) as run:
        assert run.stdout.readline() == "ready\n"
        # Two signals that are pending together count as one, so hold the second back.
        run.send_signal(signal.SIGSTOP)
        os.waitpid(run.pid, os.WUNTRACED)
        send(run)
        if send is not to_those_named_stallblame:
            assert run.stderr.readline() == "got one\n"
        run.send_signal(signal.SIGCONT)
        assert run.stdout.readline() == "signals: 1\n"
        assert run.wait(60) == 0


def test_ctrl_c_stops_a_shell_loop_after_the_report(tmp_path):
    loop = ["bash", "-c", 'for i in 1 2; do "$@"; echo went on; exit; done', "bash"]
    program = [*COMMAND, "stall=1", "ready", "sleep=600000"]
    with on_terminal(*loop, STALLBLAME, "run", "-o", tmp_path, *program) as terminal:
        terminal.read(until="ready")
        terminal.type(b"\x03")
        assert "went on" not in terminal.read()
        assert "was ended by signal 2" in terminal.seen


def test_nothing_is_left_running_when_run_is_killed(tmp_path):
    with started(STALLBLAME, "run", "-o", tmp_path, *COMMAND, "stall=1", "ready", "pause") as run:
        assert run.stdout.readline() == "ready\n"
        run.kill()
        assert select.select([run.stdout], [], [], 30)[0]
        assert run.stdout.read() == ""  # the last holder of its output has gone
    assert not harness.report(tmp_path)["processes"][0]["complete"]


@pytest.mark.unsanitized
def test_the_exit_code_is_kept_when_stallblame_runs_out_of_memory(tmp_path):
    steps = ["stall=1", "ready", "pause", "chatter=20000", "exit=7"]
    with started(STALLBLAME, "run", "-o", tmp_path, *COMMAND, *steps) as run:
        assert run.stdout.readline() == "ready\n"
        ours = [pid for pid, name in children_of(run).items() if name.startswith("stallblame")]
        for pid in [run.pid, *ours]:
            with contextlib.suppress(ProcessLookupError):
                resource.prlimit(pid, resource.RLIMIT_AS, (1, 1))
        errors = run.communicate("\n", timeout=60)[1]
        assert run.returncode == 7
    assert errors.endswith(f"try: stallblame report {tmp_path}\n")
    assert count_syncs(tmp_path) == 20000


def test_the_program_inherits_signals_and_descriptors_unchanged(tmp_path):
    def unusual_state():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    for probe in ["grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"], ["ls", "/proc/self/fd"]:
        direct = harness.execute(*probe, preexec_fn=unusual_state)
        under = stallblame("run", "-o", tmp_path, *probe, preexec_fn=unusual_state)
        assert under.stdout == direct.stdout != ""
    assert stallblame("run", "-o", tmp_path, "false", preexec_fn=unusual_state).returncode == 1


def test_a_closed_stderr_does_not_change_the_exit_code(tmp_path):
    with started(STALLBLAME, "run", "-o", tmp_path, *COMMAND, "stall=1", "exit=5") as run:
        run.stderr.close()
        assert run.wait(60) == 5


def test_a_grandchild_outlives_the_run_and_keeps_recording(tmp_path):
    grandchild = [*COMMAND, "stall=1", "ready", "pause", "stall=1"]
    child = "import subprocess as s, sys; s.Popen(sys.argv[1:], stdout=s.PIPE).stdout.readline()"
    with started(
        STALLBLAME, "run", "-o", tmp_path, sys.executable, "-c", child, *grandchild
    ) as run:
        assert run.wait(60) == 0
        assert not harness.report(tmp_path)["processes"][0]["complete"]
        run.stdin.close()
        wait_until(lambda: harness.report(tmp_path)["processes"][0]["complete"])
    calls = {stall["call"]: stall["count"] for stall in harness.report(tmp_path)["stalls"]}
    assert calls["cuCtxSynchronize"] == 2


def count_syncs(folder):
    stalls = harness.report(folder)["stalls"]
    return sum(stall["count"] for stall in stalls if stall["call"] == "cuStreamSynchronize")


def test_packs_while_the_program_runs_and_after_a_kill(tmp_path):
    steps = ["chatter=20000", "ready", "pause", f"kill={signal.SIGKILL:d}"]
    with started(STALLBLAME, "run", "-o", tmp_path, *COMMAND, *steps) as run:
        assert run.stdout.readline() == "ready\n"
        wait_until(lambda: len(list(tmp_path.glob("*.sbr"))) == 1)
        assert len(list(tmp_path.glob("*.sbr.zst"))) >= 2
        assert count_syncs(tmp_path) == 20000
        reserved_bytes = next(tmp_path.glob("*.sbr")).stat().st_size
        run.communicate("\n", timeout=60)
    assert not list(tmp_path.glob("*.sbr"))
    assert count_syncs(tmp_path) == 20000

    frame = max(tmp_path.glob("*.zst")).read_bytes()
    assert frame[4] & ZSTD_CHECKSUM_FLAG
    content_size = ctypes.CDLL("libzstd.so.1").ZSTD_getFrameContentSize(frame, len(frame))
    assert 0 < content_size < reserved_bytes


def test_reports_on_a_call_that_has_not_returned(tmp_path):
    with started(
        STALLBLAME, "run", "-o", tmp_path, *COMMAND, "stall=1", "ready", "stall=60000"
    ) as run:
        assert run.stdout.readline() == "ready\n"
        wait_until(
            lambda: [w["call"] for w in harness.report(tmp_path)["waiting"]] == ["cuCtxSynchronize"]
        )
        run.terminate()
        verdict = run.communicate(timeout=60)[1].splitlines()[0]
        assert run.returncode == 128 + signal.SIGTERM
    assert "was still in" in verdict
    assert VERDICT in verdict


def test_one_run_for_each_rank_makes_one_report(tmp_path):
    def rank(number):
        env = harness.environment(OMPI_COMM_WORLD_RANK=number, OMPI_COMM_WORLD_SIZE=2)
        return stallblame("run", "-o", tmp_path, *COMMAND, "stall", env=env)

    assert rank(1).stderr == ""
    assert "stallblame-exec" in rank(0).stderr
    assert "Summed over 2 ranks" in (tmp_path / "report.txt").read_text()
    assert_refused(rank(0), "earlier run")


def test_a_batch_script_is_not_taken_for_a_rank(tmp_path):
    env = harness.environment(SLURM_PROCID=0, SLURM_NTASKS=4)
    done = stallblame("run", "-o", tmp_path, "true", env=env)
    assert "nothing was recorded" in done.stderr
