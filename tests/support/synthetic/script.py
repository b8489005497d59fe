"""A program on one thread and one stream, written in the order of time.

script = Script()
for _ in range(100):
    script.host(2 * MS, 10).launch("k", MS, 11).wait(12)
steps = script.report(tmp_path)["steps"]

A site is as for Process.call.
"""

import contextlib

import harness

from synthetic.layout import Memory
from synthetic.process import QUICK_NS, Process
from synthetic.things import SCRIPT, Frame

SAMPLES_IN_A_STRETCH = 3


def within(line, path, function, library_line=1):
    """A stack in an installed package, which a line of the script has called."""
    library = Frame(f"/env/lib/python3.12/site-packages/{path}", library_line, function)
    return library, Frame(SCRIPT, line)


class Script:
    def __init__(self, **options):
        self.process = Process(**options)
        self.at = 1_000_000
        self.gpu_done = 0

    def host(self, ns, site, **doing):
        """`doing` is as for Process.sample."""
        every = ns // SAMPLES_IN_A_STRETCH
        self.process.sample(self.at, self.at + ns, site=site, every=every, **doing)
        self.at += ns
        return self

    def _enqueue(self, method, *arguments, ns, **options):
        began = self.at
        self.at += QUICK_NS
        self.gpu_done = max(self.gpu_done, self.at) + ns
        method(*arguments, began, ends=self.gpu_done, **options)
        return self

    def launch(self, name, ns, site, **options):
        return self._enqueue(self.process.launch, name, ns=ns, site=site, **options)

    def graph(self, ns, site):
        return self._enqueue(self.process.graph, ["a", "b"], ns=ns, site=site)

    def upload(self, site):
        sides = {"source": Memory.PINNED, "destination": Memory.DEVICE}
        return self._enqueue(self.process.copy, ns=QUICK_NS, site=site, synchronous=False, **sides)

    def wait(self, site):
        until = max(self.at, self.gpu_done) + QUICK_NS
        self.at = self.process.sync_stream(self.at, until, site=site).until
        return self

    def call(self, api, ns, site):
        self.at = self.process.call(api, self.at, self.at + ns, site=site).until
        return self

    @contextlib.contextmanager
    def range(self, name):
        self.at += 1
        began = self.at
        self.at += 1
        yield
        self.at += 1
        self.process.push(name, began, self.at)

    def report(self, folder, *flags):
        return harness.report(*flags, self.process.write(folder))
