"""The program ends as it would have, whatever befalls its files, descriptors and threads."""

import gzip
import os
import random
import resource
import shutil
import signal
import stat
import struct
import time

import harness
import pytest
from cli_support import started
from harmless import QUICK, TRIAL, calls, library, notes, preloaded, succeed, trial, waited_ms

LAUNCHES = 20_000  # several segments' worth
FINISHED = "begun\ndone\n"
BAD_DISK = [library("bad_disk")]


def short_and_long(name, short, long):
    return pytest.mark.parametrize(name, [short, pytest.param(long, marks=pytest.mark.slow)])


def assert_stopped_early(folder, reason):
    result = harness.report(folder)
    assert reason in notes(result)["stopped-early"]
    assert not result["processes"][0]["complete"]
    assert 0 < calls(result, "cuLaunchKernel") < LAUNCHES


def test_a_full_disk_stops_only_the_recording(tmp_path):
    env = preloaded(tmp_path, before=BAD_DISK, BAD_DISK="full")
    assert succeed(TRIAL, "steady", LAUNCHES, env=env).stdout == FINISHED
    assert_stopped_early(tmp_path, "No space left")


def test_a_real_file_system_fills_up(tmp_path):
    disk, copy = tmp_path / "disk", tmp_path / "copy"
    disk.mkdir()
    mounted = 'mount -t tmpfs -o size=512k none "$0" && "$@"'
    inside = "unshare", "--map-root-user", "--mount", "sh", "-c", mounted, disk
    if not shutil.which("unshare") or harness.execute(*inside, "true").returncode:
        pytest.skip("needs to mount a tmpfs")
    script = f'"$0" steady {LAUNCHES} && cp -r "$1" "$2"'
    done = succeed(*inside, "sh", "-c", script, TRIAL, disk, copy, env=preloaded(disk))
    assert done.stdout == FINISHED
    assert_stopped_early(copy, "No space left")


def test_a_disk_that_is_full_from_the_start_is_named(tmp_path):
    env = preloaded(tmp_path, before=BAD_DISK, BAD_DISK="full-at-once")
    done = succeed(TRIAL, "steady", 10, env=env)
    assert done.stdout == FINISHED
    assert "No space left" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_file_system_without_mmap_loses_nothing(tmp_path):
    result = trial(tmp_path, "steady", LAUNCHES, before=BAD_DISK, BAD_DISK="no-mmap")
    assert calls(result, "cuLaunchKernel") == LAUNCHES + 1


@pytest.mark.parametrize("limit", [0, 50_001])
def test_a_file_size_limit_raises_no_signal(limit, tmp_path):
    def set_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    done = succeed(TRIAL, "steady", LAUNCHES, env=preloaded(tmp_path), preexec_fn=set_limit)
    assert done.stdout == FINISHED
    if limit:
        assert calls(harness.report(tmp_path), "cuLaunchKernel") == LAUNCHES + 1
    else:
        assert "File too large" in done.stderr


def test_a_file_size_limit_on_stderr_raises_no_signal(tmp_path):
    script = 'ulimit -f 0; exec "$0" one_stall 2>"$1"'
    succeed("sh", "-c", script, TRIAL, tmp_path / "log", env=preloaded(tmp_path / "recording"))
    assert (tmp_path / "log").read_text() == ""


def test_the_process_ends_with_its_last_thread(tmp_path):
    succeed(TRIAL, "no_thread_left", env=preloaded(tmp_path), timeout=30)
    result = harness.report(tmp_path)
    assert result["processes"][0]["complete"]
    assert min(waited_ms(result, "earlier"), waited_ms(result, "last")) > 100


@pytest.mark.unsanitized
@short_and_long("runs", 10, 200)
def test_exit_from_a_signal_handler_ends_the_recording(runs, tmp_path):
    for _ in range(runs):
        succeed(TRIAL, "exit_in_signal_handler", env=preloaded(tmp_path), timeout=30)
    processes = harness.report("--job", "all", tmp_path)["processes"]
    assert [process["complete"] for process in processes] == [True] * runs


@pytest.mark.parametrize("way", range(7))
@pytest.mark.gpu_quick("gpu-0", "gpu-3")
def test_every_way_of_leaving_ends_the_recording(way, tmp_path, driver):
    result = trial(tmp_path, "leave", way, driver=driver)
    assert [process["complete"] for process in result["processes"]] == [True]
    assert not result["running"]


@pytest.mark.parametrize("way", [0, 3], ids=["exec", "_Exit"])
@pytest.mark.gpu_quick("gpu-exec")
def test_cuptis_last_records_are_fetched_before_leaving(way, tmp_path, driver):
    mock = library("mock_cupti")
    mocked = {"after": [mock], "STALLBLAME_CUPTI_LIBRARY": mock} if driver == "simulator" else {}
    result = trial(tmp_path, "leave", way, driver=driver, STALLBLAME_CUPTI=1, **mocked)
    (process,) = result["processes"]
    assert (process["source"], process["complete"]) == ("cupti", True)
    assert result["idle"]  # which only CUPTI's times can show


def with_truncated_segment(folder, *words, **options):
    with started(TRIAL, *words, env=preloaded(folder), cwd=folder, **options) as process:
        assert process.stdout.readline() == "begun\n"
        os.truncate(next(folder.glob("*.sbr")), 0)
        return process.communicate(timeout=60)[0], process.returncode


@pytest.mark.parametrize("blocked", [[], [signal.SIGBUS]], ids=["open", "blocked"])
def test_a_truncated_segment_stops_only_the_recording(blocked, tmp_path):
    def block():
        signal.pthread_sigmask(signal.SIG_BLOCK, blocked)

    assert with_truncated_segment(tmp_path, "steady", 1000, preexec_fn=block) == ("done\n", 0)


@pytest.mark.unsanitized
def test_the_program_gets_its_own_bus_errors_and_none_of_ours(tmp_path):
    assert with_truncated_segment(tmp_path, "own_bus_errors") == ("read 0\n", -signal.SIGBUS)


@pytest.mark.unsanitized
def test_no_form_of_signal_shows_our_handler(tmp_path):
    succeed(TRIAL, "forms_of_signal", env=preloaded(tmp_path))


@pytest.mark.unsanitized
@pytest.mark.parametrize("way", [0, 1], ids=["sigsuspend", "cancelled"])
def test_a_dismissed_worker_dies_at_once(way, tmp_path):
    succeed(TRIAL, "dismissed", way, env=preloaded(tmp_path), timeout=20)


@pytest.mark.unsanitized
def test_a_signal_handler_may_call_cuda_during_a_failing_exec(tmp_path):
    succeed(TRIAL, "calls_during_exec", env=preloaded(tmp_path), timeout=20)
    assert calls(harness.report(tmp_path), "cuCtxSynchronize") == 1


@pytest.mark.unsanitized
def test_a_thread_leaves_no_memory_behind(tmp_path):
    plain, under = (
        int(succeed(TRIAL, "late_destructors", 300, env=env).stdout)
        for env in (harness.environment(**QUICK), preloaded(tmp_path))
    )
    assert under - plain < 50
    assert calls(harness.report(tmp_path), "cuCtxSynchronize") >= 600


@pytest.mark.parametrize("launcher", ["run", "preload"])
def test_the_folder_is_removed(launcher, tmp_path):
    folder = tmp_path / "recording"
    run = [harness.STALLBLAME, "run", "-o", folder, "--"] if launcher == "run" else []
    env = harness.environment(**QUICK) if run else preloaded(folder, STALLBLAME_REPORT=1)
    with started(*run, TRIAL, "steady", LAUNCHES, env=env) as process:
        assert process.stdout.readline() == "begun\n"
        shutil.rmtree(folder)
        output, errors = process.communicate(timeout=60)
    assert (process.returncode, output) == (0, "done\n")
    assert str(folder) in errors


@pytest.mark.parametrize("disk", ["sound", "no-mmap"])
@pytest.mark.parametrize("name", ["reused_descriptors", "cancelled_thread", "signals"])
def test_descriptors_cancellation_and_signals_are_the_programs_own(name, disk, tmp_path):
    result = trial(tmp_path, name, before=BAD_DISK, BAD_DISK=disk)
    assert result["processes"][0]["complete"]
    assert calls(result, "cuMemGetInfo") >= 10_000


def test_a_thread_is_not_cancelled_at_the_size_limit(tmp_path):
    (process,) = trial(tmp_path, "cancelled_thread", 5, STALLBLAME_MAX_SIZE="1MB")["processes"]
    assert not process["complete"]


def test_the_report_does_not_go_into_a_file_that_took_stderrs_number(tmp_path):
    succeed(TRIAL, "reused_stderr", env=preloaded("recording", STALLBLAME_REPORT=1), cwd=tmp_path)
    assert (tmp_path / "data").read_text() == ""
    assert (tmp_path / "recording" / "report.txt").read_text()


def test_the_programs_output_is_out_before_the_report(tmp_path):
    env = preloaded(tmp_path, STALLBLAME_REPORT=1)
    done = succeed("sh", "-c", 'exec "$0" one_stall 2>&1', TRIAL, env=env)
    assert done.stdout.startswith("done\n")
    assert "cuMemcpyDtoH" in done.stdout


def test_the_folder_is_relative_to_where_the_program_began(tmp_path):
    succeed(TRIAL, "changed_folder", env=preloaded("recording"), cwd=tmp_path)
    assert calls(harness.report(tmp_path / "recording"), "cuMemGetInfo") == 10_000
    assert [path.name for path in (tmp_path / "first").rglob("*")] == ["second"]


@short_and_long("forks", 30, 1000)
def test_fork_while_other_threads_are_in_calls(forks, tmp_path):
    (process,) = trial(tmp_path, "forks", forks)["processes"]
    assert process["complete"]


def test_exit_while_other_threads_are_in_calls(tmp_path):
    result = harness.record(tmp_path / "r", TRIAL, "exit_during_calls", env=QUICK, exit_code=7).json
    assert "fourth" in [call["on"]["name"] for call in result["waiting"] if call["on"]]


@short_and_long("threads", 2048, 16384)
def test_thousands_of_short_threads_streams_and_contexts(threads, tmp_path):
    result = trial(tmp_path, "churn", threads)
    assert calls(result, "cuCtxDestroy") == threads
    assert calls(result, "cuStreamDestroy") == 2 * threads


@short_and_long("rounds", 40, 2000)
def test_stress_from_16_threads(rounds, tmp_path):
    result = trial(tmp_path, "stress", rounds, NVTX_INJECTION64_PATH=harness.SHIM)
    in_ranges = harness.report("--range", "stress/round/never popped/free", tmp_path)
    assert calls(result, "cuMemFree") == calls(in_ranges, "cuMemFree") == 16 * rounds


@short_and_long("kills", 20, 200)
def test_a_kill_loses_no_call_that_had_returned(kills, tmp_path):
    """The bound: the recording has every such launch, and at most the one then under way."""
    choose = random.Random(kills)
    count_file, folder = tmp_path / "count", tmp_path / "recording"
    for _ in range(kills):
        count_file.write_bytes(bytes(8))
        env = preloaded(folder, TRIAL_COUNT=count_file)
        with started(TRIAL, "steady", 10**9, env=env) as process:
            process.stdin.close()
            assert process.stdout.readline() == "begun\n"
            time.sleep(choose.choice([0.002, 0.05]) * choose.random())
            process.kill()
            assert process.wait() == -signal.SIGKILL
        (returned,) = struct.unpack("q", count_file.read_bytes())
        result = harness.report(folder)
        assert calls(result, "cuInit") == 1
        assert returned <= calls(result, "cuLaunchKernel") <= returned + 1
        assert not result["processes"][0]["complete"]
        shutil.rmtree(folder)


@pytest.mark.parametrize("launcher", ["run", "preload"])
def test_a_recording_is_private_and_holds_no_data_or_environment(launcher, tmp_path):
    folder = tmp_path / "recording"
    run = [harness.STALLBLAME, "run", "-o", folder, "--"] if launcher == "run" else []
    env = harness.environment(**QUICK) if run else preloaded(folder, STALLBLAME_REPORT=1)
    succeed(*run, TRIAL, "one_stall", env=env | {"TOKEN": "environment-secret"}, umask=0)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.glob("*.sbr*")} == {0o600}
    if not run:  # which leaves its segments unpacked
        content = b"".join(path.read_bytes() for path in folder.glob("*.sbr"))
        assert b"cuMemcpyHtoD" in content
        assert b"-secret" not in content


def test_a_reported_recording_keeps_its_lines_without_the_binary(tmp_path):
    program = shutil.copy(TRIAL, tmp_path / "program")
    made = harness.record(tmp_path / "here", program, "one_stall", env=QUICK)
    moved = shutil.move(made.folder, tmp_path / "there")
    source = "tests/fixtures/harmless/results.c"
    line = harness.line_of(source, "// the stall")

    os.remove(program)
    assert harness.stalls_at(harness.report(moved), source, line)
    shutil.copy(harness.BUILD / "tests/fixtures/scenarios/scenario", program)
    assert harness.stalls_at(harness.report(moved), source, line)

    # Spaces pack so well that a small file can hold more than a report may read.
    saved = moved / "symbols.json.gz"
    text = gzip.decompress(saved.read_bytes())
    for megabytes, is_read in (1, True), (33, False):
        saved.write_bytes(gzip.compress(text[:-1] + b" " * (megabytes << 20) + b"}"))
        assert bool(harness.stalls_at(harness.report(moved), source, line)) == is_read

    # With nothing saved, the other build in its place must not lend its lines.
    saved.unlink()
    result = harness.report(moved)
    assert not [stall for stall in result["stalls"] if stall["site"]["line"]]
    assert waited_ms(result, "second") > 150
