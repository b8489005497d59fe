"""What was planted in each job of tests/fixtures/nccl and tests/gpu/ranks, and so must be reported.

It holds for a run on real NCCL, and for the sample that was kept of one.
"""

from typing import NamedTuple

import harness
from harness import MS

TIMED = "tests/fixtures/nccl/timed.c"
TORCH = "tests/gpu/ranks/torch_ranks.py"
JAX = "tests/gpu/ranks/jax_ranks.py"


def _is_at(site, source, marker):
    return harness.is_at(site, source, harness.line_of(source, marker))


class Late(NamedTuple):
    ranks: list
    kind: str
    source: str
    marker: str
    planted_ms: int  # in all, for each rank

    def check(self, result):
        assert (result["verdict"]["kind"], result["missing"]) == ("rank", [])
        assert sorted(each["rank"] for each in result["stragglers"]) == self.ranks
        for straggler in result["stragglers"]:
            cause = straggler["causes"][0]
            assert cause["kind"] == self.kind
            assert _is_at(cause["site"], self.source, self.marker)
            assert self.planted_ms * MS / 2 < cause["ns"] < self.planted_ms * MS * 1.5


class Balanced:
    def check(self, result):
        assert (result["stragglers"], result["missing"]) == ([], [])
        assert result["verdict"]["kind"] not in ("rank", "hang")
        assert result["collectives"]


class Absent(NamedTuple):
    rank: int
    sequence: int
    source: str
    scenario: str

    def check(self, result):
        (missing,) = result["missing"]
        (absent,) = missing["absent"]
        others = {each["rank"] for each in result["processes"]} - {self.rank, None}
        assert result["verdict"]["kind"] == "hang"
        assert (missing["name"], missing["sequence"]) == ("AllReduce", self.sequence)
        assert (missing["arrived"], absent["rank"]) == (sorted(others), self.rank)
        assert _is_at(missing["site"], self.source, f"{self.scenario} reduces")
        assert absent["kind"] == "sleep"
        assert _is_at(absent["site"], self.source, f"{self.scenario} sleeps")


class Mismatch(NamedTuple):
    calls: set  # of a name, bytes and ranks

    def check(self, result):
        (missing,) = result["missing"]
        assert (result["verdict"]["kind"], missing["sequence"]) == ("hang", 4)
        assert {(c["name"], c["bytes"], *c["ranks"]) for c in missing["mismatch"]} == self.calls


PLANTED = {
    "late_host": Late([2], "sleep", TIMED, "late_host sleeps", 720),
    "slow_kernel": Late([1], "kernel", TIMED, "slow_kernel computes", 1416),
    "chain": Late([3], "sleep", TIMED, "chain sleeps", 720),
    "two_late": Late([1, 3], "sleep", TIMED, "two_late sleeps", 720),
    "slow_stage": Late([2], "kernel", TIMED, "a stage computes", 1200),
    "captured": Late([1], "sleep", TIMED, "captured sleeps", 720),
    "balanced": Balanced(),
    "pipeline": Balanced(),
    "never_joins": Absent(2, 4, TIMED, "never_joins"),
    "never_connects": Absent(1, 1, TIMED, "never_connects"),
    "other_size": Mismatch({("AllReduce", 1024, 1), ("AllReduce", 16384, 0, 2, 3)}),
    "other_kind": Mismatch({("Broadcast", 16384, 2), ("AllReduce", 16384, 0, 1, 3)}),
    "two_groups": Late([2], "sleep", TORCH, "two_groups sleeps", 900),
    "ddp": Late([1], "sleep", TORCH, "the loader sleeps", 1920),
    "fsdp": Late([1], "sleep", TORCH, "the loader sleeps", 1920),
    "collections": Late([0, 1, 2, 3], "gc", TORCH, "collections collects", 420),
    "gloo_barrier": Late([1], "sleep", TORCH, "gloo_barrier sleeps", 960),
    "timeout": Absent(1, 4, TORCH, "timeout"),
    "jax": Late([1], "sleep", JAX, "jax sleeps", 1800),
}
