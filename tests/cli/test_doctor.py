"""`stallblame doctor` finds each planted trouble, gives a remedy, and leaves nothing behind."""

import os
import re
import resource
import shutil
import sys

import harness
import pytest
from cli_support import assert_refused, stallblame

CALLS_CUDA = 'void *dlopen(char *, int); int main(void) { return !dlopen("libcuda.so.1", 1); }'
MACHINE_OFFSET = 18
MACHINE_S390 = 22


def doctor(folder, *words, driver="simulator", limit=None, **env):
    """Its lines by topic, each with any remedy."""
    before = sorted(folder.iterdir())
    env = harness.environment(driver, **env)
    done = stallblame("doctor", *words, cwd=folder, env=env, preexec_fn=limit)
    print(done.stdout, done.stderr)
    assert sorted(folder.iterdir()) == before
    assert done.returncode == ("FAILED" in done.stdout) == ("cannot record" in done.stdout)
    lines = {}
    for entry in re.split(r"\n(?=\S)", done.stdout)[:-1]:
        health, topic, *rest = entry.split()
        assert health in ("ok", "skipped") or "help:" in rest
        lines[topic] = " ".join([health, *rest])
    return lines


def compiled(folder, source, *flags):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    done = harness.execute("cc", "-xc", "-", "-o", folder / "made", *flags, input=source)
    assert done.returncode == 0, done.stderr
    return folder / "made"


@pytest.mark.gpu_quick
def test_a_sound_machine_can_record(tmp_path, driver):
    lines = doctor(tmp_path, sys.executable, driver=driver)
    for topic in ("driver", "GPU", "library", "recording", "program", "lines"):
        assert lines[topic].startswith("ok")


@pytest.mark.parametrize("named", [{}, {"STALLBLAME_CUPTI_LIBRARY": "/no/libcupti.so"}])
def test_it_agrees_with_a_run_about_cupti(tmp_path, driver, named):
    program = [sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)"]
    run = harness.record(tmp_path / "rec", *program, driver=driver, flags=["--cupti"], env=named)
    line = doctor(tmp_path, driver=driver, **named)["CUPTI"]
    assert line.startswith("ok") == (run.json["processes"][0]["source"] == "cupti")
    assert not named or "STALLBLAME_CUPTI_LIBRARY" in line


@pytest.mark.parametrize(
    ("env", "topic", "words"),
    [
        ({"SIMCUDA_DEVICES": 0, "CUDA_VISIBLE_DEVICES": ""}, "GPU", "FAILED.*CUDA_VISIBLE_DEVICES"),
        ({"SIMCUDA_FAIL": "cuInit", "SIMCUDA_FAIL_RESULT": 803}, "GPU", "FAILED.*kernel module"),
        ({"STALLBLAME_OUTPUT": "/dev/null/rec"}, "output", "FAILED.*Not a directory"),
        ({"STALLBLAME_OUTPUT": "not/made/yet"}, "output", "(ok|warning)"),
        ({"LD_PRELOAD": "/no/libgone.so"}, "preloads", "warning /no/libgone.so cannot be loaded"),
        ({"LD_PRELOAD": "libm.so.6"}, "preloads", "ok"),
        ({"LD_PRELOAD": harness.SHIM}, "preloads", "ok"),
        ({"NVTX_INJECTION64_PATH": "/other.so"}, "preloads", "warning.*ranges will be missing"),
        ({"CUDA_INJECTION64_PATH": "/other.so"}, "preloads", "warning CUDA_INJECTION64_PATH"),
    ],
)
def test_settings(tmp_path, env, topic, words):
    assert re.match(words, doctor(tmp_path, **env)[topic])


def test_a_file_size_limit(tmp_path):
    lines = doctor(tmp_path, limit=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert "ulimit -f" in lines["output"]
    assert lines["recording"].startswith("FAILED")


@pytest.mark.parametrize(
    ("start", "words"),
    [
        ("", "lacks the driver's functions"),
        ("__attribute__((constructor)) void f(void) { __builtin_trap(); }", "died"),
        ("int pause(void); __attribute__((constructor)) void f(void) { pause(); }", "within 1"),
    ],
)
def test_a_broken_driver_does_not_take_it_along(tmp_path, start, words):
    compiled(tmp_path, start, "-shared", "-fPIC").rename(tmp_path / "libcuda.so.1")
    lines = doctor(tmp_path, "--timeout", "1" if "pause" in start else "1m", LD_LIBRARY_PATH=".")
    assert re.match(f"FAILED.*{words}", lines["driver"])
    assert lines["CUPTI"].startswith("skipped")


def test_a_preload_that_also_hooks_cuda(tmp_path):
    rival = compiled(tmp_path, "int cuLaunchKernel(void) { return 0; }", "-shared", "-fPIC")
    assert "also defines cuLaunchKernel" in doctor(tmp_path, LD_PRELOAD=rival)["preloads"]


@pytest.mark.parametrize(
    ("flags", "topic", "words"),
    [
        (["-g"], "lines", "ok"),
        (["-g"], "CUDA", "ok"),
        (["-s"], "lines", "warning.*offsets.*-g"),
        (["-static"], "program", "FAILED.*statically"),
        (["-static-pie"], "program", "FAILED.*statically"),
    ],
)
def test_programs(tmp_path, flags, topic, words):
    assert re.match(words, doctor(tmp_path, compiled(tmp_path, CALLS_CUDA, *flags))[topic])


def test_a_program_without_cuda_is_only_a_warning(tmp_path):
    assert doctor(tmp_path, "true")["CUDA"].startswith("warning")


def test_a_program_for_another_architecture(tmp_path):
    program = compiled(tmp_path, CALLS_CUDA)
    image = bytearray(program.read_bytes())
    image[MACHINE_OFFSET] = MACHINE_S390
    program.write_bytes(image)
    assert "another architecture" in doctor(tmp_path, program)["program"]


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file away")
def test_a_setuid_program(tmp_path):
    program = compiled(tmp_path, CALLS_CUDA)
    os.chown(program, 65534, -1)
    program.chmod(0o4700)
    assert "is setuid" in doctor(tmp_path, program)["program"]


@pytest.mark.parametrize(
    ("first_line", "mode", "words"),
    [
        ("#!/usr/bin/env -S A=1 sh -e", 0o755, "ok .*/sh takes preloads"),
        ("#!/no/python", 0o755, "FAILED.*/no/python, which is missing"),
        ("#!./script", 0o755, "FAILED.*without end"),
        ("#!/bin/sh", 0o644, "FAILED.*not executable"),
    ],
)
def test_scripts_are_followed_and_never_run(tmp_path, first_line, mode, words):
    (tmp_path / "script").write_text(f"{first_line}\ntouch ran\n")
    (tmp_path / "script").chmod(mode)
    assert re.match(words, doctor(tmp_path, "./script")["program"])


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["no-such-program"], "no such command"), (["--fix"], "unknown option")],
)
def test_bad_input(words, cause):
    assert_refused(stallblame("doctor", *words), cause)
