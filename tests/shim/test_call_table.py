"""Holds the shim's calls.def and unhooked_calls.txt against the toolkit's headers."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import harness
import pytest
from call_table import read_rows, read_unhooked

COMMANDS = harness.BUILD / "compile_commands.json"
PRELUDE = "#define __CUDA_API_VERSION_INTERNAL\n#include <cudaTypedefs.h>\n"
FIRST_PER_THREAD_VERSION = 7000

pytestmark = pytest.mark.skipif(not COMMANDS.exists(), reason="needs the build tree")


def types_in(parameters):
    if parameters.strip() in ("", "void"):
        return []
    return [re.sub(r"\w+\s*$", "", each).strip() for each in parameters.split(",")]


class Toolkit:
    def __init__(self):
        commands = json.loads(COMMANDS.read_text())
        command = next(
            c["command"] for c in commands if c["file"].endswith("shim/cuda/hooks/hooks.c")
        )
        # meson leaves out a folder that the compiler searches anyway.
        folders = re.findall(r"-isystem ?(\S+)", command)
        self.flags = [f"-isystem{harness.BUILD / folder}" for folder in folders]
        found = re.search(r'"(.*)/cudaTypedefs.h"', self.compile(PRELUDE, "-E"))
        self.include = Path(found[1])
        text = self.compile(PRELUDE + "version=CUDA_VERSION", "-E", "-P")
        self.version = int(text.rpartition("version=")[2])
        declared = re.findall(r"^\s*CUresult\s+(cu\w+)\s*\(([^)]*)\)", text, flags=re.M)
        self.exports = {name: types_in(parameters) for name, parameters in declared}
        typedefs = re.findall(r"\*\s*PFN_(\w+)\)\s*\(([^)]*)\)", text)
        self.typedefs = {name: types_in(parameters) for name, parameters in typedefs}
        # The interop headers need OpenGL's and others to compile, so only their text is read.
        headers = "".join(path.read_text() for path in self.include.glob("cuda*Typedefs.h"))
        self.abis = {(n, int(v)) for n, v in re.findall(r"\*\s*PFN_(cu\w+)_v(\d+)\)", headers)}

    def compile(self, source, *flags):
        words = ["cc", "-w", "-xc", "-", *self.flags, *flags]
        done = subprocess.run(words, input=source, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def sizes_of(self, types, program):
        lines = "".join(f'__builtin_printf("%zu ", sizeof({kind}));' for kind in types)
        self.compile(f"{PRELUDE}int main(void) {{ {lines} }}", "-o", program)
        return dict(zip(types, map(int, harness.execute(program).stdout.split()), strict=True))


@pytest.fixture(scope="module")
def toolkit():
    return Toolkit()


@pytest.fixture(scope="module")
def rows(toolkit):
    return [row for row in read_rows() if row.version <= toolkit.version]


def test_every_abi_is_hooked_or_has_a_reason(toolkit, rows):
    listed = Counter([(row.name, row.version) for row in rows] + list(read_unhooked()))
    assert [abi for abi, count in listed.items() if count > 1] == [], "listed twice"
    assert sorted(toolkit.abis - set(listed)) == [], "add a row, or a reason for none"
    stale = [abi for abi in listed if 0 < abi[1] <= toolkit.version and abi not in toolkit.abis]
    assert stale == [], "no header has these"


def test_cuda_h_declares_no_call_beyond_the_typedefs(toolkit):
    names = {export.partition("_")[0] for export in toolkit.exports}
    assert len(names) > 300
    assert names - {name for name, _ in toolkit.abis} == set()


def test_a_rows_export_is_that_of_its_version(toolkit, rows):
    for row in rows:
        rank = sum(name == row.name and version <= row.version for name, version in toolkit.abis)
        assert row.suffix == ("" if rank == 1 else f"_v{rank}"), row


def test_a_row_has_the_per_thread_variant_that_the_headers_have(toolkit, rows):
    for row in rows:
        stem = f"{row.name}_v{max(row.version, FIRST_PER_THREAD_VERSION)}"
        twins = [twin for twin in ("_ptds", "_ptsz") if stem + twin in toolkit.typedefs]
        assert twins == ([row.twin] if row.twin else []), row


def test_a_rows_parameters_have_the_sizes_that_the_headers_give(toolkit, rows, tmp_path):
    forms = [(row, toolkit.typedefs[f"{row.name}_v{row.version}"]) for row in rows]
    forms += [(row, toolkit.exports[row.name + row.suffix]) for row in rows]
    types = sorted({kind for row, theirs in forms for kind in row.types + theirs})
    size = toolkit.sizes_of(types, tmp_path / "sizes")
    for row, theirs in forms:
        assert [size[kind] for kind in row.types] == [size[kind] for kind in theirs], (row, theirs)
