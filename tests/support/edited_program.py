"""Recordings of a small program in several versions, for the tests of diff and check."""

import json

import harness
from harness import MS, US
from synthetic import SCRIPT, Frame, Process


class Version:
    """Adds calls one after another. A waiting call ends when the kernels before it have."""

    def __init__(self, file=SCRIPT, startup=0, **options):
        self.process = Process(**options)
        self.file, self.function, self.range = str(file), "main", None
        self.now = self.busy_until = MS
        if startup:
            self.process.call("cuInit", at=self.now, until=self.now + startup, **self._at(1))
            self.now += startup + MS

    def _at(self, line):
        return {"site": Frame(self.file, line, self.function), "range": self.range}

    def inside(self, function="main", file=None, nvtx=None):
        self.function, self.file, self.range = function, str(file or self.file), nvtx
        return self

    def launch(self, line, kernel, ns, **options):
        self.busy_until = max(self.busy_until, self.now + 10 * US) + ns
        self.process.launch(kernel, at=self.now, ends=self.busy_until, **self._at(line), **options)
        return self.compute(10 * US)

    def compute(self, ns):
        self.now += ns
        return self

    def _wait(self, add, line, own=5 * US, **options):
        until = max(self.now, self.busy_until) + own
        add(at=self.now, until=until, **self._at(line), **options)
        self.now = until + 10 * US
        return self

    def sync(self, line):
        return self._wait(self.process.sync_stream, line)

    def copy(self, line, **options):
        return self._wait(self.process.copy, line, **options)

    def write(self, folder, **options):
        return self.process.write(folder, **{"end": self.now} | options)

    def save(self, path, *flags):
        """As a JSON report."""
        path.write_text(json.dumps(harness.report(*flags, self.write(path.with_suffix(".rec")))))
        return path
