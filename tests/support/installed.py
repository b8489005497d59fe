"""What the tests of packages and of other builds share."""

import json
import re
from pathlib import Path

import harness
import pytest

DEMO = [harness.BUILD / "tests/fixtures/scenarios/scenario", "demo"]
DEMO_SOURCE = "tests/fixtures/scenarios/demo.c"
BUILD_TIMEOUT_S = 1200
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so")

needs_checkout = pytest.mark.skipif(
    not (harness.SOURCE / "meson.build").exists(), reason="needs the checkout"
)


def succeed(*command, env=None, **options):
    env = env or harness.environment("gpu")
    done = harness.execute(*command, env=env, timeout=BUILD_TIMEOUT_S, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done


def newest_glibc_needed(file):
    versions = re.findall(r"Name: GLIBC_(\d+)\.(\d+)", succeed("readelf", "-V", file).stdout)
    return max((int(major), int(minor)) for major, minor in versions)


def assert_blames_the_demo(recording, stallblame=harness.STALLBLAME):
    report = json.loads(succeed(stallblame, "report", "--format", "json", recording).stdout)
    copy = harness.line_of(DEMO_SOURCE, "cuMemcpyDtoH(")
    (stall,) = harness.stalls_at(report, DEMO_SOURCE, copy)
    cause = stall["causes"][0]
    assert (cause["kind"], cause["name"]) == ("kernel", "move_bodies")
    assert harness.is_at(cause["site"], DEMO_SOURCE, harness.line_of(DEMO_SOURCE, "LaunchKernel("))


def assert_works(prefix, libraries, scratch):
    """Both commands record and report, with nothing from outside the prefix but glibc."""
    stallblame, wrapper = prefix / "bin" / "stallblame", prefix / "bin" / "stallblame-exec"
    assert stallblame.read_bytes().startswith(b"\x7fELF")
    assert wrapper.read_text().startswith("#!/bin/sh\n")
    for file in stallblame, libraries / "libstallblame.so":
        for name, path in re.findall(r"(\S+) => (\S+)", succeed("ldd", file).stdout):
            assert GLIBC.match(name) or Path(path).resolve().parent == libraries, (name, path)

    traced = ["env", "LD_DEBUG=libs", f"LD_DEBUG_OUTPUT={scratch}/loader", *DEMO]
    succeed(stallblame, "run", "-o", "run", "--", *traced, env=harness.environment(), cwd=scratch)
    assert_blames_the_demo(scratch / "run", stallblame)
    log = "".join(file.read_text() for file in scratch.glob("loader.*"))
    loaded = {Path(path).resolve() for path in re.findall(r"calling init: (/.*)", log)}
    assert libraries / "libstallblame.so" in loaded

    # Only the command can print this, so the shim has found it.
    done = succeed(wrapper, *DEMO, env=harness.environment(STALLBLAME_OUTPUT="exec"), cwd=scratch)
    assert "kernel move_bodies" in done.stderr

    for file in "man/man1/stallblame.1", "bash-completion/completions/stallblame":
        assert (prefix / "share" / file).stat().st_size
    assert json.loads((prefix / "share/stallblame/report.schema.json").read_text())
    notices = [file.name for file in (prefix / "share/doc/stallblame/notices").iterdir()]
    carried = "libdw", "libelf", "libjansson", "libiberty", "libutf8proc"
    for name in "NOTICE", "LGPL-3", *carried:
        assert any(notice.startswith(name) for notice in notices), notices
