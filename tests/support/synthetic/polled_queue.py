"""One stream whose kernels have known lengths, and whose ends are seen only at given polls."""

import bisect
from collections import Counter

US = 1_000
CALL_NS = 3 * US
# As on an H100: from a launch's return to its work, between queued kernels, and on to the mark.
START_NS, GAP_NS, MARK_NS = 2_500, 1_300, 1_000


class PolledQueue:
    def __init__(self, process, stream=None):
        self.process, self.stream = process, stream
        self.now = 100 * US
        self.free = 0
        self.true_ns = Counter()
        self._runs = []

    def launch(self, name, ns, **options):
        call = self.process.launch(
            name, self.now, self.now + CALL_NS, stream=self.stream, **options
        )
        self.now += CALL_NS + US
        self.free = max(self.free + GAP_NS, call.until + START_NS) + ns
        self.true_ns[name] += ns
        self._runs.append((call, self.free + MARK_NS))

    def poll(self, times):
        """Gives each launch the polls around its end. A last one finds everything done."""
        times = [0, *sorted(times), max(*times, self.free + MARK_NS) + 1]
        for call, end in self._runs:
            after = bisect.bisect_left(times, end)
            pending = times[after - 1]
            call.seen = (pending if pending > call.until else 0, times[after])
        return self.process
