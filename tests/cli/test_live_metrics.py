"""The file that `run --metrics` and `top --metrics` keep fresh."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request

import pytest
from cli_program import COMMAND
from cli_support import assert_refused, stallblame, started, wait_until
from harness import STALLBLAME
from prometheus import ALERTS, program, samples

HANG = "launch=600000", "wait"
LOOPBACK = "127.0.0.1"


def run_of(folder, *steps, flags=()):
    return started(STALLBLAME, "run", "-o", folder, *flags, *COMMAND, *steps)


def read(path):
    return samples(path.read_text()) if path.exists() else {}


def test_run_tells_of_a_hang_and_removes_the_file_at_the_end(tmp_path):
    path = tmp_path / "job.prom"
    with run_of(tmp_path / "rec", "stall=100", *HANG, flags=["--metrics", path]) as run:
        wait_until(lambda: read(path).get("open_call_seconds", 0) > 0.2)
        found = read(path)
        assert (found["processes"], found["gpu_faults"]) == (1, 0)
        assert found["stall_seconds", "kernel"] > 0.05
        assert found["written_timestamp_seconds"] == pytest.approx(time.time(), abs=60)
        assert 'stallblame_processes{run="job"} 1' in path.read_text()
        run.terminate()
        assert run.wait(60) == 128 + signal.SIGTERM
    assert [each.name for each in tmp_path.iterdir()] == ["rec"]


@pytest.mark.slow
def test_the_file_outlasts_a_warning_to_the_job_but_not_a_killed_run(tmp_path):
    path = tmp_path / "job.prom"
    steps = "stall=1", f"count-signals={int(signal.SIGUSR1)}", "pause"
    with run_of(tmp_path / "rec", *steps, flags=["--metrics", path]) as run:
        assert run.stdout.readline() == "ready\n"
        os.killpg(run.pid, signal.SIGUSR1)
        signalled_at = time.time()
        wait_until(lambda: read(path)["written_timestamp_seconds"] > signalled_at + 0.2)
        run.kill()
        wait_until(lambda: not path.exists())


def test_top_follows_a_job_from_before_its_start_and_never_shows_half_a_file(tmp_path):
    path, folder = tmp_path / "job.prom", tmp_path / "rec"
    with started(STALLBLAME, "top", "--metrics", path, "--interval", "1ms", folder) as top:
        wait_until(path.exists)
        assert set(read(path)) == {"processes", "written_timestamp_seconds"}
        with run_of(folder, "stall=1", "pause") as run, path.open() as held:
            wait_until(lambda: read(path)["processes"] == 1)
            versions, deadline = set(), time.monotonic() + 60
            while len(versions) < 5:
                assert time.monotonic() < deadline
                versions.add(read(path)["written_timestamp_seconds"])
            assert samples(held.read())["written_timestamp_seconds"] <= min(versions)
            assert os.fstat(held.fileno()).st_nlink == 0
            run.communicate("\n", timeout=60)
        assert (top.wait(60), top.stdout.read(), top.stderr.read()) == (0, "", "")
    assert not path.exists()


def test_top_removes_the_file_when_it_is_told_to_stop(tmp_path):
    with started(STALLBLAME, "top", "--metrics", tmp_path / "job.prom", tmp_path / "rec") as top:
        wait_until((tmp_path / "job.prom").exists)
        top.terminate()
        assert top.wait(60) == -signal.SIGTERM
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run --metrics job.txt touch ran", "NAME.prom"),
        ("run --metrics .prom touch ran", "NAME.prom"),
        ("run --metrics absent/job.prom touch ran", "cannot write absent/job.prom"),
        ("run --metrics folder.prom touch ran", "not a plain file"),
        ("top --metrics absent/job.prom rec", "cannot write absent/job.prom"),
        ("top --metrics job.prom /dev/null", "Not a directory"),
        ("top --metrics job.prom --once rec", "does not go with --once"),
    ],
)
def test_bad_input_runs_and_leaves_nothing(tmp_path, words, cause):
    (tmp_path / "folder.prom").mkdir()
    assert_refused(stallblame(*words.split(), cwd=tmp_path), cause)
    assert [each.name for each in tmp_path.iterdir()] == ["folder.prom"]


@contextlib.contextmanager
def server(name, *flags):
    """Yields its address, once its own log says that it listens there."""
    with socket.create_server((LOOPBACK, 0)) as probe:
        address = f"{LOOPBACK}:{probe.getsockname()[1]}"
    words = program(name), f"--web.listen-address={address}", *flags
    with started(*words, stdout=subprocess.DEVNULL) as process:
        assert any("Listening on" in line and address in line for line in process.stderr)
        yield address


def query(address, expression):
    """The labels and the value of each series."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
    try:
        with opener.open(url, timeout=30) as answer:
            result = json.load(answer)["data"]["result"]
    except urllib.error.HTTPError as error:
        if error.code != 503:  # as it answers until it has opened its database
            raise
        return []
    return [(series["metric"], float(series["value"][1])) for series in result]


@pytest.mark.slow
def test_a_hang_raises_an_alert_through_the_node_exporter_and_prometheus(tmp_path):
    collected = tmp_path / "collected"
    collected.mkdir()
    rules = tmp_path / "alerts.yml"
    rules.write_text(ALERTS.read_text().replace("call_seconds > 300", "call_seconds > 1"))
    collectors = "--collector.disable-defaults", "--collector.textfile"
    with contextlib.ExitStack() as stack:
        folder_flag = f"--collector.textfile.directory={collected}"
        exporter = stack.enter_context(server("prometheus-node-exporter", *collectors, folder_flag))
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(rules)],
            "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": [exporter]}]}],
        }
        (tmp_path / "config.yml").write_text(json.dumps(config))
        flags = f"--config.file={tmp_path}/config.yml", f"--storage.tsdb.path={tmp_path}/data"
        address = stack.enter_context(server("prometheus", *flags))
        runs = [
            stack.enter_context(
                run_of(tmp_path / name, *steps, flags=["--metrics", collected / f"{name}.prom"])
            )
            for name, steps in (("hung", HANG), ("resting", ("stall=1", "pause")))
        ]
        wait_until(lambda: len(query(address, "stallblame_processes == 1")) == 2)
        wait_until(lambda: query(address, "ALERTS"))
        ((alert, _),) = query(address, "ALERTS")
        assert (alert["alertname"], alert["alertstate"]) == ("StallblameCallHangs", "firing")
        assert alert["run"] == "hung"
        assert query(address, "max_over_time(node_textfile_scrape_error[1h])")[0][1] == 0

        runs[0].terminate()
        wait_until(lambda: not query(address, "ALERTS"))
        assert [labels["run"] for labels, _ in query(address, "stallblame_processes")] == [
            "resting"
        ]
