"""Builds long recordings with CUPTI's records, which come late and in batches as on a GPU."""

from harness import MS, US

from synthetic.layout import ActivityKind
from synthetic.process import Process

CALL_NS = 6 * US
NODE_NS = 2 * US
MIGRATION_NS = 5 * US
FLUSH_EVERY_NS = 250 * MS  # as in the shim
WAIT_LINE = 80


class TracedJob:
    """A host and a GPU, each with its own clock. Work is queued behind all earlier work."""

    def __init__(self):
        self.process = Process()
        self.process.use_cupti()
        self.streams = [self.process.stream() for _ in range(64)]
        self.host_ns = self.gpu_ns = MS
        self.activities = 0

    def _run(self, call, ns, **options):
        start_ns = max(self.gpu_ns, self.host_ns)
        self.gpu_ns = start_ns + ns
        written_ns = (self.gpu_ns // FLUSH_EVERY_NS + 1) * FLUSH_EVERY_NS
        self.process.activity(call, start_ns, self.gpu_ns, written=written_ns, **options)
        self.activities += 1

    def _call_times(self):
        self.host_ns += CALL_NS + US
        return self.host_ns - CALL_NS, self.host_ns

    def launch(self, ns, stream=None):
        number = self.activities % 50
        call = self.process.launch(f"k{number}", *self._call_times(), site=number, stream=stream)
        self._run(call, ns)
        call.seen = (self.gpu_ns - 1, self.gpu_ns)

    def replay(self, nodes):
        call = self.process.graph(["k0", "k1"], *self._call_times(), site=60)
        for node in range(nodes):
            self._run(call, NODE_NS, name=f"k{node % 50}")
        call.seen = (self.gpu_ns - 1, self.gpu_ns)

    def fault(self, migrations):
        self.launch(migrations * 2 * MIGRATION_NS)
        end_ns = self.gpu_ns
        for left in range(migrations, 0, -1):
            self.gpu_ns = end_ns - left * 2 * MIGRATION_NS
            self._run(None, MIGRATION_NS, kind=ActivityKind.MIGRATE_TO_GPU, size=4096)
        self.gpu_ns = end_ns

    def copy_back(self):
        entry_ns = self._call_times()[0]
        call = self.process.copy(entry_ns, max(self.gpu_ns, self.host_ns) + CALL_NS, site=70)
        self._run(call, US)
        self.host_ns = call.until

    def wait(self):
        entry_ns = self._call_times()[0]
        self.host_ns = max(self.host_ns, self.gpu_ns + CALL_NS)
        self.process.sync_context(entry_ns, self.host_ns, site=WAIT_LINE)
