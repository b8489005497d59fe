"""Programs that hang or end badly under `run`, `run --hang-after` and `top`, in real time."""

import errno
import os
import re
import select
import signal
import termios
import time

import harness
import pytest
from cli_program import COMMAND, VERDICT
from cli_support import (
    assert_refused,
    folding_pid,
    on_terminal,
    one_stall,
    stallblame,
    started,
    wait_until,
)
from harness import MS, STALLBLAME
from synthetic import layout
from synthetic.encoder import split_into_segments

ENDLESS = "launch=600000"
LAUNCH_LINE = harness.line_of("tests/support/cli_program.py", "assert getattr(")
CULPRIT = f"kernel busy, launched at cli_program.py:{LAUNCH_LINE}"
# A quarter of the limit is for packed segments, and each takes a block of 4 kB or more.
OUTGROWING_1_MB = ["chatter=1000", "await-room=70"] * 400
ALARM = "a wait has lasted over"
IDLE_ALARM = "the GPU has had no work for over"
ENTER_SCREEN, LEAVE_SCREEN = "\033[?1049h", "\033[?1049l"


def run_of(folder, *steps, flags=(), **options):
    return started(STALLBLAME, "run", "-o", folder, *flags, *COMMAND, *steps, **options)


def wait_for_hang(folder, ms=200):
    def has_hung():
        waits = harness.report(folder)["waiting"]
        return any(wait["on"] and wait["for_ns"] > ms * MS for wait in waits)

    wait_until(lambda: stallblame("report", folder).returncode == 0 and has_hung())


@pytest.mark.parametrize(
    "name", ["SIGKILL", pytest.param("SIGSEGV", marks=pytest.mark.unsanitized), "SIGTERM"]
)
def test_a_killed_wait_opens_the_report(tmp_path, name):
    number = signal.Signals[name]
    with run_of(tmp_path, "stall=1", ENDLESS, "launch=1", "wait", cwd=tmp_path) as run:
        wait_for_hang(tmp_path)
        os.kill(harness.report(tmp_path)["processes"][0]["pid"], number)
        text = run.communicate(timeout=60)[1]
        assert run.returncode == 128 + number
    assert text.startswith("The main thread was still in cuCtxSynchronize")
    assert CULPRIT in text.splitlines()[0]
    assert "with 1 operation queued behind it" in text
    assert f"The program was ended by signal {number:d}" in text
    assert "still running" not in text
    assert (tmp_path / "report.txt").read_text() == text


def test_ctrl_c_names_the_kernel_that_nobody_waited_for(tmp_path):
    program = [*COMMAND, ENDLESS, "ready", "sleep=600000"]
    with on_terminal(STALLBLAME, "run", "-o", tmp_path, *program) as terminal:
        terminal.read(until="ready")
        terminal.type(b"\x03")
        assert "was ended by signal 2" in terminal.read()
        assert terminal.process.wait(60) == -signal.SIGINT
    assert [op["name"] for op in harness.report(tmp_path)["running"]] == ["busy"]


def test_an_exit_without_handlers_names_the_running_kernel(tmp_path):
    run = harness.record(tmp_path, *COMMAND, ENDLESS, "sleep=400", "exit-at-once=3", exit_code=3)
    assert run.text.startswith(f"The GPU was still in {CULPRIT}")
    assert "exited with code 3, without running its exit handlers" in run.text
    assert run.json["running"][0]["for_ns"] > 100 * MS


def test_work_left_at_a_normal_exit_is_listed_quietly(tmp_path):
    run = harness.record(tmp_path, *COMMAND, "stall=50", ENDLESS)
    assert [op["name"] for op in run.json["running"]] == ["busy"]
    assert "exited without waiting" in run.text
    assert "still in" not in run.text
    assert "warning" not in run.text


def test_a_wait_before_any_heartbeat_lasts_until_the_kill(tmp_path):
    slow_start = harness.environment(SIMCUDA_CONTEXT_MS=600000)
    with run_of(tmp_path, "stall", flags=["--hang-after", "1"], env=slow_start) as run:
        assert ALARM in run.stderr.readline()
        run.terminate()
        assert run.wait(60) == 128 + signal.SIGTERM
    words = (tmp_path / "report.txt").read_text().splitlines()[0].split()
    assert "cuDevicePrimaryCtxRetain" in words
    assert words[-1] == "s."


def test_a_signal_is_told_even_if_nothing_was_recorded(tmp_path):
    done = stallblame("run", "-o", tmp_path, "sh", "-c", "kill -KILL $$")
    assert "was ended by signal 9" in done.stderr


@pytest.mark.parametrize("steps", [["wait"], ["sleep=600"]], ids=["program", "watcher"])
def test_a_device_fault_names_its_kernel_whoever_sees_it(tmp_path, steps):
    program = [*COMMAND, "launch=100", *steps, "exit-at-once=1"]
    run = harness.record(tmp_path, *program, env={"SIMCUDA_FAULT_KERNEL": "busy"}, exit_code=1)
    assert run.text.startswith(f"The GPU faulted with CUDA_ERROR_ILLEGAL_ADDRESS in {CULPRIT}.")
    assert run.json["faults"][0]["call"] == ("cuCtxSynchronize" if "wait" in steps else None)
    assert run.json["running"] == []


@pytest.mark.unsanitized
def test_the_alarm_sounds_once_for_each_long_wait_and_the_program_runs_on(tmp_path):
    steps = ["chatter=50000", "stall=4000", "stall=1", "launch=4000", "poll=1", "wait"]
    run = harness.record(tmp_path, *COMMAND, *steps, flags=["--hang-after", "1"])
    _, first, second = run.text.split(ALARM)
    assert "in cuCtxSynchronize" in first
    assert "polling with cuStreamQuery" in second
    assert f"for {CULPRIT}" in first
    assert run.stdout == "0\n"


def test_the_alarm_sounds_for_a_loop_over_two_streams(tmp_path):
    run = harness.record(
        tmp_path, *COMMAND, "launch=1800", "poll-two", flags=["--hang-after", "0.5"]
    )
    _, alarm, *_ = run.text.split(ALARM)
    assert "polling with cuStreamQuery" in alarm
    assert f"for {CULPRIT}" in alarm


def test_the_alarm_ignores_an_idle_program_and_a_query_long_past(tmp_path):
    steps = ["launch=50", "poll=0", "sleep=2000"]
    run = harness.record(tmp_path, *COMMAND, *steps, flags=["--hang-after", "0.8"])
    assert ALARM not in run.text
    assert any(stall["call"] == "cuStreamQuery" for stall in run.json["stalls"])


def test_the_alarm_names_a_line_outside_cuda_once(tmp_path):
    steps = ["stall=1", "pause"] * 2 + ["stall=1", "sleep=900"]
    with run_of(tmp_path, *steps, flags=["--hang-after", "0.3"]) as run:
        assert IDLE_ALARM in run.stderr.readline()
        run.stdin.write("go\n")
        run.stdin.flush()
        time.sleep(0.9)
        run.stdin.write("go\n")
        run.stdin.close()
        text = run.stderr.read()
    lines = re.findall(r"the main thread outside CUDA at cli_program.py:(\d+)", text)
    assert len(lines) == len(set(lines)) == text.count(IDLE_ALARM) + 1


def test_the_alarm_leaves_stdin_and_signals_to_the_program(tmp_path):
    steps = ["stall=1", "pause", f"count-signals={signal.SIGUSR1:d}"]
    with run_of(tmp_path, *steps, flags=["--hang-after", "1m"]) as run:
        assert not select.select([run.stdout], [], [], 0.5)[0]
        run.stdin.write("go\n")
        run.stdin.flush()
        assert run.stdout.readline() == "ready\n"
        run.send_signal(signal.SIGUSR1)
        assert run.communicate(timeout=60)[0] == "signals: 1\n"


def test_the_alarm_dies_with_run(tmp_path):
    with run_of(tmp_path, "ready", "pause", flags=["--hang-after", "1m"]) as run:
        run.stdout.readline()
        run.kill()
        assert run.communicate(timeout=60) == ("", "")


def test_the_program_reads_the_terminal(tmp_path):
    script = 'test -t 0 -a -t 1 && read -r line && echo "got $line"'
    with on_terminal(STALLBLAME, "run", "-o", tmp_path, "sh", "-c", script) as terminal:
        terminal.type(b"keys\n")
        assert "got keys" in terminal.read()


def test_top_prints_once_into_a_pipe(tmp_path):
    with run_of(tmp_path, "stall=300", ENDLESS, "launch=1", "wait"):
        wait_for_hang(tmp_path, ms=400)
        files = sorted(tmp_path.iterdir())
        view = stallblame("top", "--last", "1h", tmp_path).stdout
        recent = stallblame("top", "--last", "100ms", tmp_path).stdout
        assert sorted(tmp_path.iterdir()) == files
    header, waiting, running, stalls = view.split("\n\n")
    assert "1 process running" in header
    assert "the main thread in cuCtxSynchronize" in waiting
    assert VERDICT in waiting
    assert f"{CULPRIT}; 1 queued" in running
    assert CULPRIT in stalls
    assert recent.endswith("on record: none\n")
    assert "\033" not in view


@pytest.mark.slow
def test_a_hang_is_seen_after_old_segments_were_dropped(tmp_path):
    flags = ["--max-size", "1MB", "--hang-after", "1"]
    with run_of(tmp_path, *OUTGROWING_1_MB, ENDLESS, "wait", flags=flags) as run:
        assert ALARM in run.stderr.readline()
        assert not list(tmp_path.glob("*.000000.sbr*"))
        assert f"for {CULPRIT}" in stallblame("top", tmp_path).stdout


@pytest.mark.slow
@pytest.mark.parametrize("folding_dies", [False, True], ids=["folded", "from the last summary"])
def test_a_long_job_s_killed_wait_is_no_longer_than_the_job(tmp_path, folding_dies):
    steps = [*OUTGROWING_1_MB, ENDLESS, "ready", "wait"]
    with run_of(tmp_path, *steps, flags=["--max-size", "1MB"]) as run:
        run.stdout.readline()
        began_s = time.monotonic()
        wait_for_hang(tmp_path, ms=1500)
        assert not list(tmp_path.glob("*.000000.sbr*"))
        if folding_dies:
            os.kill(folding_pid(run), signal.SIGKILL)
        run.terminate()
        verdict = run.communicate(timeout=60)[1].splitlines()[0]
    assert CULPRIT in verdict
    seconds = re.search(r"after ([\d.]+) s\b", verdict)
    assert seconds, verdict
    assert 1.5 <= float(seconds[1]) < time.monotonic() - began_s + 5


def test_a_recording_that_stopped_early_is_not_taken_for_a_quiet_job(tmp_path):
    with run_of(tmp_path, "ready", "pause", flags=["--hang-after", "1"]) as run:
        run.stdout.readline()
        records = one_stall().records(end=None)
        records.append(layout.pack(layout.Record.END, errno.ENOSPC, 10**13))
        (segment,) = split_into_segments(records, layout.MAX_SEGMENT_BYTES)
        (tmp_path / "n1-100-0badcafe.000000.sbr").write_bytes(segment)
        assert select.select([run.stderr], [], [], 30)[0]
        assert "no longer covers" in run.stderr.readline()
        assert "the recording stopped early" in stallblame("top", tmp_path).stdout


def test_top_waits_for_the_job_and_ends_with_it(tmp_path):
    folder = tmp_path / "rec"
    env = harness.environment(TERM="xterm", NO_COLOR=1)
    with on_terminal(STALLBLAME, "top", "--interval", "0.1", folder, env=env) as terminal:
        terminal.read(until="waiting for the first CUDA call")
        with run_of(folder, ENDLESS, "wait") as run:
            terminal.read(until=f"for {CULPRIT}")
            run.terminate()
            assert "the job has ended" in terminal.read().split(LEAVE_SCREEN)[-1]
        assert terminal.process.wait(60) == 0


@pytest.mark.parametrize(("key", "code"), [(b"q", 0), (b"\x03", -signal.SIGINT)])
def test_top_restores_the_terminal(tmp_path, key, code):
    env = harness.environment(TERM="xterm")
    with on_terminal(STALLBLAME, "top", tmp_path, env=env) as terminal:
        terminal.read(until="q quits")
        assert not termios.tcgetattr(terminal.descriptor)[3] & termios.ECHO
        terminal.type(key)
        assert terminal.read().index(ENTER_SCREEN) < terminal.seen.index(LEAVE_SCREEN)
        assert terminal.process.wait(60) == code
        assert termios.tcgetattr(terminal.descriptor)[3] & termios.ECHO


def test_top_sets_finished_ranks_aside_and_joins_like_waits(tmp_path):
    one_stall(rank=0).write(tmp_path)
    for rank in (1, 2, 3):
        process = one_stall(rank=rank, pid=100 + rank)
        process.launch("stuck", at=60 * MS, site=20)
        process.sync_context(at=61 * MS, until=None, site=21)
        process.heartbeat(5061 * MS)
        process.write(tmp_path, end=None)
    view = stallblame("top", "--once", tmp_path).stdout
    assert "3 of 4 processes running" in view
    assert "5.00 s  rank 1's main thread and 2 others in cuCtxSynchronize at a.py:21" in view
    assert "at a.py:11, 3 calls" in view


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["top"], "one folder"),
        (["top", "."], "no recording yet"),
        (["top", "/dev/null"], "Not a directory"),
        (["top", "--interval", "0", "."], "--interval needs seconds"),
        (["run", "--hang-after", "soon", "true"], "--hang-after needs seconds"),
        (["run", "--hang-after", "", "true"], "--hang-after needs seconds"),
    ],
)
def test_bad_input(tmp_path, words, cause):
    assert_refused(stallblame(*words, cwd=tmp_path), cause)
