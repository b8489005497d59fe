"""Finds Prometheus's programs, and reads its text format."""

import os
import re
import shutil

import harness
import pytest

ALERTS = harness.SOURCE / "packaging/alerts.yml"


def program(name):
    """tools/setup.sh unpacks them without installing them."""
    folders = [str(harness.SOURCE / ".venv/prometheus/usr/bin"), os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"needs {name}")


def samples(text):
    """Values by name without its prefix, or by name and label value. `run` is left out."""
    assert text.endswith("\n# EOF\n")
    found = {}
    for line in text.splitlines():
        if not line.startswith("#"):
            name, labels, value = re.fullmatch(r"stallblame_(\w+)(\{.*\})? (\S+)", line).groups()
            label = re.search(r'\b(?:part|cause|activity)="([^"]*)"\}$', labels or "")
            key = (name, label[1]) if label else name
            assert key not in found
            found[key] = float(value)
    return found
