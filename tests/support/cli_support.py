"""What the tests of the command share."""

import contextlib
import fcntl
import os
import pty
import select
import signal
import subprocess
import termios
import time
from pathlib import Path

import harness
from harness import MS, US
from synthetic import Process


def one_stall(site=11, launch_site=10, name="slow", **identity):
    process = Process(**identity)
    process.launch(name, at=1 * MS, ends=50 * MS, site=launch_site)
    process.copy(at=2 * MS, until=50 * MS + 6 * US, site=site)
    return process


def stallblame(*arguments, **options):
    return harness.execute(harness.STALLBLAME, *arguments, **options)


def assert_refused(done, cause):
    assert (done.returncode, done.stdout) == (2, "")
    (line,) = done.stderr.splitlines()
    assert cause in line


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextlib.contextmanager
def started(*command, env=None, **options):
    """A process in a session of its own, which is killed whole at the end."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [str(word) for word in command],
        env=env or harness.environment(),
        text=True,
        start_new_session=True,
        **pipes | options,
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def children_of(process):
    """Their names, by pid."""
    pids = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return {int(pid): Path(f"/proc/{pid}/comm").read_text().strip() for pid in pids}


def folding_pid(run):
    (pid,) = (pid for pid, name in children_of(run).items() if name == "stallblame-fold")
    return pid


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor, self.process, self.seen = descriptor, process, ""

    def read(self, until=None):
        """All that was shown, once `until` is part of it or the terminal is closed."""
        deadline = time.monotonic() + 60
        with contextlib.suppress(OSError):
            while not (until and until in self.seen):
                left_s = deadline - time.monotonic()
                assert left_s > 0, self.seen[-2000:]
                if select.select([self.descriptor], [], [], left_s)[0]:
                    if not (more := os.read(self.descriptor, 4096)):
                        break
                    self.seen += more.decode()
        return self.seen

    def type(self, keys):
        os.write(self.descriptor, keys)


@contextlib.contextmanager
def on_terminal(*command, env=None):
    outside, inside = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), inside)
    streams["preexec_fn"] = lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    with started(*command, env=env, **streams) as process, open(outside, "rb"):
        os.close(inside)
        yield Terminal(outside, process)
