"""The rules of blame by brute force, from true times and whole sets of dependencies.

It shares no method with the analysis: every operation keeps the set of all that must end before
it, and nothing is estimated. Polls `blur_ns` apart turn each exact share into a range.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from operator import attrgetter

from synthetic.layout import APIS, Action, Scope, StreamKind

AWAITED_KINDS = ("kernel", "graph", "copy", "callback", "external")
_ALL_AWAITED = "all awaited"
_end = attrgetter("end")


@dataclass
class Expected:
    """One stall. The bounds are by kind and launching line."""

    count: int = 0
    total_ns: int = 0
    least_ns: Counter = field(default_factory=Counter)
    most_ns: Counter = field(default_factory=Counter)


def _line(step):
    return step.call.stack[0].line


def _orders(one, other):
    """Whether new work in either stream goes behind earlier work in the other."""
    kinds = {one.kind, other.kind}
    joined = StreamKind.LEGACY in kinds and StreamKind.NON_BLOCKING not in kinds
    return one is other or (joined and one.context is other.context)


def _find_dependencies(steps, blur_ns):
    """By step, every operation that stands before it and is not long over."""
    in_stream, in_event, behind = defaultdict(set), defaultdict(set), {}
    for step in steps:
        call = step.call
        action, scope, _ = APIS[call.api]
        if scope is Scope.EVENT:
            sets = [in_event[call.detail.handle]]
        elif scope is Scope.CONTEXT:
            sets = [ops for s, ops in in_stream.items() if s.context is call.detail.context]
        else:
            sets = [ops for s, ops in in_stream.items() if _orders(s, call.stream)]
        if action is Action.EVENT_WAIT:
            sets.append(in_event[call.detail.handle])
        behind[step] = {op for op in set().union(*sets) if op.end > call.at - blur_ns}
        if step.kind:
            in_stream[call.stream] = behind[step] | {step}
        elif action in (Action.EVENT_RECORD, Action.EVENT_WAIT):
            in_stream[call.stream] = behind[step]
        if action is Action.EVENT_RECORD:
            in_event[call.detail.handle] = behind[step]
    return behind


def _critical_path(step, behind, blur_ns):
    """The operations of rule 4, and whether polls could tell each from its rivals."""
    path, clear, candidates = set(), True, behind[step]
    while candidates := {op for op in candidates if op.end > step.call.at - blur_ns}:
        last = max(candidates, key=_end)
        rivals = candidates - behind[last] - {last}
        # A poll may place the one late and the other early.
        clear = clear and all(rival.end < last.end - 2 * blur_ns for rival in rivals)
        path.add(last)
        candidates = behind[last]
    return path, clear


def _add_wait(expected, step, behind, blur_ns):
    start = step.call.at
    path, clear = _critical_path(step, behind, blur_ns)
    for op in path if clear else behind[step]:
        share_ns = max(0, op.end - max([start, op.call.at, *map(_end, behind[op])]))
        expected.most_ns[op.kind, _line(op)] += share_ns + 2 * blur_ns
        if clear:
            expected.least_ns[op.kind, _line(op)] += max(0, share_ns - 2 * blur_ns)
    if path:
        awaited_ns = max(0, max(map(_end, path)) - start)
        expected.least_ns[_ALL_AWAITED] += max(0, awaited_ns - blur_ns)
        expected.most_ns[_ALL_AWAITED] += awaited_ns + blur_ns


def expect(steps, blur_ns):
    """What each stall must be, by call and line."""
    behind = _find_dependencies(steps, blur_ns)
    stalls = defaultdict(Expected)
    for step in steps:
        expected = stalls[step.call.api, _line(step)]
        expected.count += 1
        expected.total_ns += step.call.until - step.call.at
        if step.waited:
            _add_wait(expected, step, behind, blur_ns)
    return dict(stalls)


def _compare(stall, expected):
    if (stall["count"], stall["total_ns"]) != (expected.count, expected.total_ns):
        yield f"{stall['count']} calls of {stall['total_ns']} ns in all, not {expected}"
    blamed_ns = Counter()
    for cause in stall["causes"]:
        if cause["kind"] in AWAITED_KINDS:
            blamed_ns[cause["kind"], cause["site"]["line"]] += cause["ns"]
            blamed_ns[_ALL_AWAITED] += cause["ns"]
    for key in blamed_ns.keys() | expected.most_ns.keys():
        least_ns, most_ns = expected.least_ns[key], expected.most_ns[key]
        if not least_ns <= blamed_ns[key] <= most_ns:
            yield f"{key} got {blamed_ns[key]} ns, not {least_ns} to {most_ns}"


def disagreements(result, expected):
    """Where a JSON report departs from what `expect` gave, in order of line."""
    stalls = {(stall["call"], stall["site"]["line"]): stall for stall in result["stalls"]}
    if stalls.keys() != expected.keys():
        return [f"missing or made-up stalls: {sorted(stalls.keys() ^ expected.keys())}"]
    return [
        f"{call} at line {line}: {complaint}"
        for call, line in sorted(expected, key=lambda key: key[1])
        for complaint in _compare(stalls[call, line], expected[call, line])
    ]
