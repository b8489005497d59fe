"""Runs a scenario, and holds its report against the truth that the scenario printed."""

import json
from collections import Counter
from dataclasses import dataclass

import harness
import pytest
from harness import MS, US

PROGRAM = harness.BUILD / "tests/fixtures/scenarios/scenario"
AWAITED_KINDS = {"kernel", "graph", "copy", "callback", "external"}
ENVIRONMENTS = {
    "launch_blocking": {"CUDA_LAUNCH_BLOCKING": 1},
    "two_devices": {"SIMCUDA_DEVICES": 2},
    "held_up_copy": {"SIMCUDA_STAGING_LOCK": 1},
}
# Their figures are tested and printed by test_accuracy.py.
ACCURACY_SCENARIOS = [
    "kernels_in_a_row",
    "overlap",
    "event_chain",
    "legacy_stream",
    "per_thread_stream",
    "other_thread",
    "frees",
    "millisecond_kernels",
]
SOURCES = [
    pytest.param("simulator", "marks", id="simulator"),
    pytest.param("gpu", "marks", marks=pytest.mark.gpu, id="gpu"),
    pytest.param("gpu", "cupti", marks=pytest.mark.gpu, id="gpu-cupti"),
]


@dataclass
class Outcome:
    run: harness.Run
    driver: str
    source: str
    truths: list

    @property
    def stalls(self):
        return [truth for truth in self.truths if "call" in truth]

    def reported(self, truth, report=None):
        """The report's stalls at the truth's call and line: one, unless it missed the call."""
        at_line = harness.stalls_at(report or self.run.json, *truth["site"])
        return [stall for stall in at_line if stall["call"] == truth["call"]]

    def tolerance_ns(self, truth):
        """On the simulator, the watcher may lose its core for tens of milliseconds. So may the
        whole process, which the scenario sees as a call that outlasted its causes. The watcher's
        exact accuracy is tested on a fake clock, in unit/test_watcher.c."""
        if self.driver == "simulator":
            late_ns = truth["ns"] - _total_ns(truth["causes"]) if truth["causes"] else 0
            return max(truth["ns"] // 5, 40 * MS) + max(late_ns, 0)
        return max(truth["ns"] // 50, 200 * US)


def names():
    return harness.execute(PROGRAM, "--list").stdout.split()


def play(folder, name, driver, source, **variables):
    flags = ["--cupti"] if source == "cupti" else []
    env = {"SIMCUDA_CONTEXT_MS": 5} | ENVIRONMENTS.get(name, {}) | variables
    run = harness.record(folder / "recording", PROGRAM, name, driver=driver, flags=flags, env=env)
    truths = [json.loads(line) for line in run.stdout.splitlines() if line.startswith("{")]
    for truth in truths:
        if "skip" in truth:
            assert driver == "gpu" or name == "mapped_file", truth
            pytest.skip(truth["skip"])
    sources = [process["source"] for process in run.json["processes"]]
    assert source in sources, f"recorded with {sources}: {run.json['notes']}"
    return Outcome(run, driver, source, truths)


def ms(ns):
    return f"{ns / MS:.3f} ms"


def _place(site):
    return f"{(site['file'] or '?').split('/')[-1]}:{site['line']}" if site else "-"


def describe(stall):
    lines = [f"{stall['call']}: {stall['count']} calls, {ms(stall['total_ns'])}"]
    for cause in stall["causes"]:
        lines.append(
            f"  {ms(cause['ns'])} {cause['kind']} {cause['name']} at {_place(cause['site'])},"
            f" why {cause['why']!r}"
        )
    return "\n".join(lines)


def expected_causes(truth, source):
    """Marks cannot see into a graph, so its kernels are one cause."""
    causes = truth["causes"]
    if source == "cupti" or not any(cause["in_graph"] for cause in causes):
        return causes
    return [
        causes[0]
        | {
            "kind": "graph",
            "name": "; ".join(cause["name"] for cause in causes),
            "ns": sum(cause["ns"] for cause in causes),
            "in_graph": False,
        }
    ]


def _parts(name):
    return sorted((name or "").split("; "))


def matching_causes(stall, expected):
    return [
        cause
        for cause in stall["causes"]
        if cause["kind"] == expected.get("kind", cause["kind"])
        and _parts(cause["name"]) == _parts(expected["name"])
        and harness.is_at(cause["site"], *expected["site"])
    ]


def kernel_totals_ns(outcome):
    """Each kernel's true time and its reported time, over stalls that are all at one line."""
    (stall,) = outcome.reported(outcome.stalls[0])
    true_ns, kernels = Counter(), {}
    for cause in (cause for wait in outcome.stalls for cause in wait["causes"]):
        true_ns[cause["name"]] += cause["ns"]
        kernels[cause["name"]] = cause
    return true_ns, {
        name: _total_ns(matching_causes(stall, kernel)) for name, kernel in kernels.items()
    }


def _total_ns(causes):
    return sum(cause["ns"] for cause in causes)


def _of_kinds(stall, kinds):
    return [cause for cause in stall["causes"] if cause["kind"] in kinds]


class Judge:
    """Collects every fault of a run, so that one run on a GPU tells all."""

    def __init__(self, outcome):
        self.outcome = outcome
        self.faults = []
        self.errors = []  # (nanoseconds, share of the stall, what)
        self.absent_waits = []

    def expect(self, condition, fault):
        if not condition:
            self.faults.append(fault)

    def verdict(self):
        assert self.outcome.stalls, "the scenario printed no truth"
        for truth in self.outcome.stalls:
            faults_before = len(self.faults)
            stalls = self.outcome.reported(truth)
            self._judge(truth, stalls)
            if len(self.faults) > faults_before:
                path = ", ".join(f"{c['name']} {ms(c['ns'])}" for c in truth["causes"])
                self.faults.append(f"truly: {truth['call']} took {ms(truth['ns'])}: {path}")
                self.faults += [f"reported: {describe(stall)}" for stall in stalls]
        assert not self.faults, "\n" + "\n".join(self.faults)
        if self.absent_waits:
            pytest.skip(f"this driver did not wait in {self.absent_waits}")
        return self

    def worst_error(self):
        ns, share, what = max(self.errors)
        return f"{ns / US:.1f} us, {share:.3%} of the stall ({what})"

    def _judge(self, truth, stalls):
        if truth["is_no_wait"]:
            waited_ns = sum(stall["total_ns"] for stall in stalls)
            self.expect(waited_ns < truth["ns"] / 4, f"{ms(waited_ns)} of work counts as a wait")
            return
        if len(stalls) != 1:
            self.faults.append(f"{len(stalls)} stalls for {truth['call']} at {truth['site']}")
            return
        (stall,) = stalls
        self._judge_calls(truth, stall)
        for innocent in truth["spared"]:
            self.expect(not matching_causes(stall, innocent), f"{innocent} is blamed")
        if truth["own_kind"]:
            self._judge_own_time(truth, stall)
        elif "suspect" in truth:
            self._judge_hold_up(truth, stall)
        elif truth["causes"]:
            self._judge_path(truth, stall)

    def _judge_calls(self, truth, stall):
        self.expect(stall["range"] == truth["range"], f"range is {stall['range']!r}")
        if truth["polls"]:
            self.expect(stall["polls"] >= 10, f"only {stall['polls']} polls")
        # A virtual machine's stolen milliseconds count as the thread's own work, and end a loop.
        most_calls = truth["calls"] + (4 if truth["polls"] else 0)
        if not truth["among_others"]:
            is_right = truth["calls"] <= stall["count"] <= most_calls
            self.expect(is_right, f"should be {truth['calls']} calls")
        if not truth["among_others"] and truth["calls"] == 1:
            error_ns = abs(stall["total_ns"] - truth["ns"])
            self.expect(error_ns <= self.outcome.tolerance_ns(truth), "the total is wrong")

    def _judge_own_time(self, truth, stall):
        own = _of_kinds(stall, {truth["own_kind"]})
        self.expect(not _of_kinds(stall, AWAITED_KINDS), "the call waited for nothing")
        share = 0.9 if self.outcome.driver == "gpu" else 0.25
        self.expect(_total_ns(own) >= share * stall["total_ns"], f"not {truth['own_kind']} time")
        if truth["own_why"]:
            told = any(truth["own_why"] in (cause["why"] or "") for cause in own)
            self.expect(told, f"why should hold {truth['own_why']!r}")

    def _judge_hold_up(self, truth, stall):
        def names_the_other_call(cause):
            return any(harness.is_at(s["site"], *truth["suspect"]) for s in cause["suspects"])

        unexplained = filter(names_the_other_call, _of_kinds(stall, {"unexplained"}))
        holders = _of_kinds(stall, {"thread"})
        held = (cause for cause in holders if harness.is_at(cause["site"], *truth["suspect"]))
        told_ns = _total_ns([*unexplained, *held]) + harness.cause_ns([stall], "kernel", "first")
        self.expect(
            told_ns >= truth["ns"] - self.outcome.tolerance_ns(truth),
            f"neither the other thread's call at {truth['suspect']} nor its kernel is named",
        )

    def _judge_path(self, truth, stall):
        tolerance_ns = self.outcome.tolerance_ns(truth)
        expected = expected_causes(truth, self.outcome.source)
        if not self._truly_waited(truth):
            if truth["wait_is_optional"] and self.outcome.driver == "gpu":
                self.absent_waits.append(truth["call"])
            else:
                self.faults.append("the scenario did not stall as it was meant to")
            return
        rightly_blamed_ns = 0
        for cause in expected:
            found = matching_causes(stall, cause)
            rightly_blamed_ns += _total_ns(found)
            self._judge_cause(truth, cause, found, self._excused_ns(stall, cause, expected))
        wrongly_blamed_ns = _total_ns(_of_kinds(stall, AWAITED_KINDS)) - rightly_blamed_ns
        self.expect(wrongly_blamed_ns <= tolerance_ns, "work off the path is blamed")
        if self.outcome.driver == "gpu":
            unexplained_ns = _total_ns(_of_kinds(stall, {"unexplained"}))
            self.expect(unexplained_ns <= tolerance_ns, "too much is unexplained")

    @staticmethod
    def _truly_waited(truth):
        return truth["path_ended"] and _total_ns(truth["causes"]) > 2 * MS

    def _excused_ns(self, stall, cause, path):
        """A copy has no clock of its own. If it ends the path, its true time is taken to last until
        the call returned, which includes any time for which a busy machine held up the thread."""
        is_last_copy = cause is path[-1] and cause["kind"] == "copy"
        if self.outcome.driver == "gpu" or not is_last_copy:
            return 0
        return _total_ns(_of_kinds(stall, {"unexplained"}))

    def _judge_cause(self, truth, expected, found, excused_ns):
        what = f"{expected['kind']} {expected['name']} at {expected['site']}"
        error_ns = abs(_total_ns(found) - expected["ns"])
        tolerance_ns = self.outcome.tolerance_ns(truth)
        self.errors.append((error_ns, error_ns / truth["ns"], expected["name"]))
        self.expect(error_ns <= tolerance_ns + excused_ns, f"{what} is off by {ms(error_ns)}")
        self.expect(found or expected["ns"] < tolerance_ns / 2, f"{what} is missing")
        for cause in found:
            self.expect(cause["range"] == expected["range"], f"{what}: range {cause['range']!r}")
            self.expect(cause["in_graph"] == expected["in_graph"], f"{what}: in_graph is wrong")
            if expected["why"]:
                told = expected["why"] in (cause["why"] or "")
                self.expect(told, f"{what}: why should hold {expected['why']!r}")
