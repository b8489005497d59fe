"""Reads shim/cuda/hooks/calls.def and shim/cuda/hooks/unhooked_calls.txt."""

import re
from dataclasses import dataclass

import harness

SHIM_SOURCE = harness.SOURCE / "shim/cuda/hooks"


@dataclass
class Row:
    name: str
    suffix: str
    version: int
    twin: str  # the suffix of its per-thread variant, or ""
    types: list


def read_rows():
    text = re.sub(r"/\*.*?\*/", "", (SHIM_SOURCE / "calls.def").read_text(), flags=re.S)
    for row in text.split("HOOK(")[1:]:
        name, suffix, version, variants = (word.strip() for word in row.split(",")[:4])
        pairs = re.findall(r",\s+\(([\w *]+), (\w+)\)", row)
        types = [] if pairs == [("int", "nothing")] else [kind for kind, _ in pairs]
        twin = "" if variants == "ONE" else "_" + variants.lower()
        yield Row(name, suffix, int(version), twin, types)


def read_unhooked():
    for group in (SHIM_SOURCE / "unhooked_calls.txt").read_text().split("\n\n"):
        assert group.startswith("# "), f"a group without a reason: {group}"
        for word in re.sub("#.*", "", group).split():
            name, version = word.split(":")
            yield name, int(version)
