"""Recordings made to order, for tests that need exact times and no GPU.

    process = Process()
    process.launch("slow", at=1 * MS, ends=50 * MS, site=10)
    process.copy(at=2 * MS, until=50 * MS + 6 * US, site=11)
    result = harness.report(process.write(tmp_path))

Times are nanoseconds from the process's start. Calls may be added in any order.
"""

from synthetic.layout import (
    ActivityKind,
    BlockedOn,
    CallFlag,
    Memory,
    Note,
    ReturnFlag,
    SampleFlag,
    StreamKind,
)
from synthetic.process import QUICK_NS, Process
from synthetic.things import SCRIPT, Call, Context, Frame, Stream, Thread

# What the analysis takes the shim to add: in a call, before one from a line of SCRIPT, for a mark.
IN_CALL_NS, BEFORE_CALL_NS, MARK_NS = 120, 1285, 500

__all__ = [
    "BEFORE_CALL_NS",
    "IN_CALL_NS",
    "MARK_NS",
    "QUICK_NS",
    "SCRIPT",
    "ActivityKind",
    "BlockedOn",
    "Call",
    "CallFlag",
    "Context",
    "Frame",
    "Memory",
    "Note",
    "Process",
    "ReturnFlag",
    "SampleFlag",
    "Stream",
    "StreamKind",
    "Thread",
    "before_call_ns",
]


def before_call_ns(gap_ns):
    """BEFORE_CALL_NS, or less for a call that closely follows its thread's last."""
    return min(BEFORE_CALL_NS, 80 + gap_ns // 5)
