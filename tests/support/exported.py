"""Reads the perfetto and folded formats, checking what must hold for every export."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal

import harness


def export(form, *arguments):
    done = harness.execute(harness.STALLBLAME, "report", "--format", form, *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def folded(*arguments):
    """Nanoseconds by stack, outermost frame first."""
    lines = [line.rpartition(" ") for line in export("folded", *arguments).split("\n")[:-1]]
    stacks = {tuple(stack.split(";")): int(ns) for stack, _, ns in lines}
    assert len(stacks) == len(lines)
    return stacks


@dataclass
class Slice:
    process: str
    track: str
    category: str
    name: str
    start: int
    end: int
    args: dict
    sources: list = field(default_factory=list, repr=False)  # of the arrows that end in it


def _ns(microseconds):
    return int(microseconds * 1000)


def _sweep(slices, arrow_ends):
    """Checks that a track's slices nest, and yields the innermost slice at each arrow's end."""
    steps = [(piece.start, 0, -piece.end, piece) for piece in slices]
    steps += [(_ns(event["ts"]), 1, 0, event) for event in arrow_ends]
    stack = []
    for at, is_arrow, _, item in sorted(steps, key=lambda step: step[:3]):
        while stack and stack[-1].end <= at:
            stack.pop()
        if is_arrow:
            assert stack, item
            yield (item["id"], item["ph"]), (at, stack[-1])
        else:
            assert not stack or item.end <= stack[-1].end, (stack[-1], item)
            stack.append(item)


def trace(*arguments):
    """The trace's slices, by start, and the longer first."""
    events = json.loads(export("perfetto", *arguments), parse_float=Decimal)["traceEvents"]
    names, slices, arrow_ends, opened = {}, defaultdict(list), defaultdict(list), defaultdict(list)
    for event in events:
        track = event["pid"], event["tid"]
        if event["ph"] == "M":
            assert (event["name"], event["tid"]) not in names
            names[event["name"], event["tid"]] = event["args"].get("name")
        elif event["ph"] in "sf":
            arrow_ends[track].append(event)
        elif event["ph"] == "E":
            opened[track].pop().end = _ns(event["ts"])
        else:
            place = names["process_name", track[0]], names["thread_name", track[1]]
            times = _ns(event["ts"]), _ns(event["ts"] + event.get("dur", 0))
            piece = Slice(*place, event["cat"], event["name"], *times, event.get("args", {}))
            slices[track].append(piece)
            if event["ph"] == "B":
                opened[track].append(piece)
    assert not any(opened.values())

    ends = {}
    for track in slices.keys() | arrow_ends.keys():
        ends.update(_sweep(slices[track], arrow_ends[track]))
    for number in {number for number, _ in ends}:
        (left_at, source), (arrived_at, target) = ends[number, "s"], ends[number, "f"]
        assert left_at < arrived_at
        assert source.start <= target.start  # or Perfetto turns the arrow round
        target.sources.append(source)
    every = (piece for track in slices.values() for piece in track)
    return sorted(every, key=lambda piece: (piece.start, -piece.end))
