"""Python frames, in each supported interpreter, through ctypes on the simulated driver."""

import json
import os
import platform
import signal
import subprocess
import sys
from pathlib import Path

import harness
import pytest
from harmless import preloaded
from harness import MS
from python_scripts import FOLDER, PACKAGE, VARIABLES, kernel_cause, line_of, stall_at

VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]
PYTHONS = {v: harness.SOURCE / ".venv" / "pythons" / v / "bin" / "python" for v in VERSIONS} | {
    "running": Path(sys.executable),
    # Debian and Ubuntu link this one statically.
    "system": Path("/usr/bin/python3"),
}
# Of kernels that run for 150 ms.
LEAST_WAIT_NS = 30 * MS
# Following freed memory faults in the first case, and even reading it does in the second.
FREED_MEMORY = {
    "overwritten": {"PYTHONMALLOC": "debug"},
    "unmapped": {"MALLOC_MMAP_THRESHOLD_": 0, "MALLOC_TOP_PAD_": 0},
}


def evaluate(python, expression):
    source = f"import json, sys, sysconfig; print(json.dumps({expression}))"
    return json.loads(subprocess.check_output([python, "-c", source]))


@pytest.fixture(scope="module", params=PYTHONS)
def python(request):
    path = PYTHONS[request.param]
    if not path.exists():
        pytest.skip(f"needs {path}")
    if evaluate(path, "sysconfig.get_python_version()") not in VERSIONS:
        pytest.skip(f"{path} is not a supported version")
    return path


def record(folder, python, script, *arguments, env=None):
    variables = VARIABLES | (env or {})
    return harness.record(folder / "recording", python, FOLDER / script, *arguments, env=variables)


def place(site):
    return [site["file"], site["line"], site["function"]]


@pytest.fixture(scope="module")
def control_flow(python, tmp_path_factory):
    return record(tmp_path_factory.mktemp("control_flow"), python, "control_flow.py")


def test_layout_table_matches_the_interpreters_headers(python):
    if not Path(evaluate(python, "sysconfig.get_path('include')"), "Python.h").exists():
        pytest.skip("needs the interpreter's headers")
    done = harness.execute(sys.executable, harness.SOURCE / "tools" / "python_layouts.py", python)
    assert done.returncode == 0, done.stderr
    layout = done.stdout.split("[] = {\n")[1].split("\n};")[0]
    assert ".minor_version" in layout
    assert layout in (harness.SOURCE / "shim" / "python" / "layouts.c").read_text()


@pytest.mark.parametrize(
    "case",
    [
        "module",
        "gil",
        "nested",
        "constructor",
        "generator",
        "coroutine",
        "thread",
        "deep",
        "atexit",
    ],
)
def test_names_both_lines_and_the_kernel(control_flow, case):
    stall = stall_at(control_flow, "control_flow.py", f"{case} waits")
    cause = kernel_cause(control_flow, stall, case)
    launch_line = line_of("control_flow.py", f"{case} launches")
    assert place(cause["site"])[:2] == [str(FOLDER / "control_flow.py"), launch_line]
    assert cause["ns"] > LEAST_WAIT_NS, control_flow.text
    assert stall["site"]["python"]


def test_each_thread_has_its_own_frames(control_flow):
    stall = stall_at(control_flow, "control_flow.py", "thread waits")
    assert [thread["count"] for thread in stall["threads"]] == [1] * 4


def test_a_thread_that_python_does_not_know_has_native_frames(control_flow):
    stalls = [s for s in control_flow.json["stalls"] if harness.cause_ns([s], "kernel", "native")]
    assert [stall["site"]["python"] for stall in stalls] == [False], control_flow.text
    launch = kernel_cause(control_flow, stalls[0], "native")["site"]
    assert launch["line"] == line_of("control_flow.py", "native launches")


def test_names_the_package_function_that_each_line_called(control_flow):
    stall = stall_at(control_flow, "control_flow.py", "module waits")
    assert stall["via"] == "gpulib.fetch"
    assert kernel_cause(control_flow, stall, "module")["via"] == "gpulib.launch"


def test_stacks_are_those_that_python_itself_reports(python, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = record(tmp_path, python, "own_account.py")
    stalls = harness.report("--stacks", run.folder)["stalls"]
    recorded = [
        [place(frame["site"]) for frame in stall["stack"] if frame["site"]["python"]]
        for stall in stalls
        if stall["call"] == "cuStreamSynchronize"
    ]
    expected = json.loads(run.stdout)
    assert len(expected) == 13
    in_package = [str(PACKAGE / "__init__.py"), line_of(PACKAGE / "__init__.py", "gpulib synch")]
    assert sorted(recorded) == sorted([[*in_package, "synchronize"], *s] for s in expected)


def test_stacks_that_differ_in_one_outer_line_are_kept_apart(python, tmp_path):
    run = record(tmp_path, python, "near_stacks.py")
    report = harness.report("--skip", "/library", run.folder)
    for mark, count in {"each turn": 60, "each second turn": 30, "each third turn": 20}.items():
        stalls = harness.stalls_at(report, "near_stacks.py", line_of("near_stacks.py", mark))
        assert [stall["count"] for stall in stalls] == [count]


def test_code_at_a_reused_address_is_not_taken_for_the_old(python, tmp_path):
    run = record(tmp_path, python, "reused_code.py")
    printed = json.loads(run.stdout)
    assert printed["reused"] > 0, "no address was reused, so this tests nothing"
    stalls = [stall for stall in run.json["stalls"] if stall["call"] == "cuStreamSynchronize"]
    assert sorted(place(stall["site"]) for stall in stalls) == sorted(printed["sites"])


def test_survives_calls_during_finalisation(python, tmp_path):
    assert record(tmp_path, python, "finalising.py").stdout == "destructor got 0\n"


@pytest.mark.unsanitized
@pytest.mark.parametrize("options", [[], ["-X", "faulthandler"]], ids=["plain", "faulthandler"])
def test_a_crash_of_the_programs_own_is_still_one(options, tmp_path):
    source = "import ctypes, gpulib; gpulib.start(); ctypes.string_at(8)"
    env = preloaded(tmp_path, **VARIABLES)
    done = harness.execute(sys.executable, *options, "-c", source, env=env, cwd=tmp_path)
    assert done.returncode == -signal.SIGSEGV
    assert done.stderr.count("Fatal Python error: Segmentation fault") == bool(options)


def build_library(tmp_path_factory, name):
    library = tmp_path_factory.mktemp(name) / f"lib{name}.so"
    compiler = [os.environ.get("CC", "cc"), "-g", "-shared", "-fPIC"]
    subprocess.run([*compiler, FOLDER / f"{name}.c", "-o", library], check=True)
    return library


@pytest.fixture(scope="module")
def held_threads(tmp_path_factory):
    if platform.machine() != "x86_64":
        pytest.skip("single-steps by the trap flag of x86-64")
    return build_library(tmp_path_factory, "held_threads")


def finalise_during_walks(python, held_threads, tmp_path, stride, fate):
    env = FREED_MEMORY[fate] | {"SIMCUDA_COSTS": 0}
    run = record(tmp_path, python, "finalising_threads.py", held_threads, stride, env=env)
    threads = int(run.stdout.removesuffix(" calls returned\n"))
    assert threads > 64, "the walk was not covered"
    calls = [stall["count"] for stall in run.json["stalls"] if stall["call"] == "cuCtxSynchronize"]
    assert sum(calls) == 2 * threads


@pytest.mark.unsanitized
@pytest.mark.slow
@pytest.mark.parametrize("fate", FREED_MEMORY)
def test_finalisation_may_come_at_any_point_of_a_walk(python, held_threads, tmp_path, fate):
    finalise_during_walks(python, held_threads, tmp_path, 7, fate)


@pytest.mark.unsanitized
@pytest.mark.parametrize("fate", FREED_MEMORY)
def test_finalisation_may_free_what_a_walk_reads(held_threads, tmp_path, fate):
    finalise_during_walks(sys.executable, held_threads, tmp_path, 97, fate)


@pytest.fixture(scope="module")
def relay(tmp_path_factory):
    return build_library(tmp_path_factory, "relay")


def test_native_frames_stand_between_python_frames(python, relay, tmp_path):
    run = record(tmp_path, python, "through_native.py", relay)
    run.json = harness.report("--stacks", run.folder)
    stack = stall_at(run, "through_native.py", "waits")["stack"]
    frames = [
        (frame["site"]["function"], frame["own"])
        for frame in stack
        if frame["site"]["python"] or frame["own"]
    ]
    inner = [("_copy_back", False), ("fetch", False), ("step", True)]
    assert frames == [*inner, ("relay", True), ("<module>", True)]
    text = harness.execute(harness.STALLBLAME, "report", "--stacks", run.folder).stdout
    assert "_copy_back" in text and "relay.c:" in text
    assert f"through_native.py:{line_of('through_native.py', 'relays')}" in text


def test_own_moves_the_site_into_a_package(tmp_path):
    run = record(tmp_path, sys.executable, "one_wait.py")
    run.json = harness.report("--own", PACKAGE, run.folder)
    assert stall_at(run, PACKAGE / "__init__.py", "gpulib copies")["call"] == "cuMemcpyDtoH"


def test_skip_moves_the_site_to_the_caller(tmp_path):
    (tmp_path / "main.py").write_text("\n\nimport one_wait\n")
    search_path = f"{FOLDER}:{PACKAGE.parent}"
    run = record(tmp_path, sys.executable, tmp_path / "main.py", env={"PYTHONPATH": search_path})
    assert stall_at(run, "one_wait.py", "waits")
    skipped = harness.stalls_at(harness.report("--skip", FOLDER, run.folder), "main.py", 3)
    assert harness.cause_ns(skipped, "kernel", "only") > LEAST_WAIT_NS


def test_a_file_name_that_is_not_utf8_still_gives_its_line(tmp_path):
    script = tmp_path / os.fsdecode(b"caf\xe9.py")
    script.write_text((FOLDER / "one_wait.py").read_text())
    command = [harness.STALLBLAME, "run", "-o", tmp_path / "recording", sys.executable, script]
    done = harness.execute(*command, env=harness.environment(**VARIABLES), errors="replace")
    assert done.returncode == 0, done.stderr
    result = harness.report(tmp_path / "recording")
    assert harness.stalls_at(result, "caf\ufffd.py", line_of("one_wait.py", "waits")), done.stderr


def notes_on(run, words):
    return [note for note in run.json["notes"] if words in note["text"]]


def test_code_that_is_compiled_again_does_not_fill_the_table(tmp_path):
    run = record(tmp_path, sys.executable, "many_frames.py", "same-lines")
    assert not notes_on(run, "Python frames")
    assert stall_at(run, "many_frames.py", "last waits")


def test_a_full_table_is_noted_and_costs_only_lines(tmp_path):
    run = record(tmp_path, sys.executable, "many_frames.py", "new-lines")
    assert len(notes_on(run, "Python frames")) == 1, run.text
    assert harness.cause_ns(run.json["stalls"], "kernel", "last") > LEAST_WAIT_NS, run.text


@pytest.mark.parametrize(
    ("version", "extra_source", "expected"),
    [
        ("3.9.20", "", "3.9.20"),
        ("3.99.0", "", "3.99.0"),
        ("3.14.0a2", "", "3.14.0a2"),
        ("3.12.3", "int _Py_NegativeRefcount;", "3.12.3 (a debug build)"),
        ("3.13.1", 'char _PyRuntime[999] = "xdebugpy________\\1";', "(a free-threaded build)"),
        ("3.13.1", 'char _PyRuntime[999] = "xdebugpy";', "3.13.1 (an unusual build)"),
    ],
)
def test_an_unreadable_python_gets_native_frames_and_a_note(
    tmp_path, version, extra_source, expected
):
    (tmp_path / "extra.c").write_text(f"{extra_source}\n")
    program = tmp_path / "other_python"
    sources = [FOLDER / "other_python.c", tmp_path / "extra.c", harness.SIMULATOR / "libcuda.so.1"]
    compiler = [os.environ.get("CC", "cc"), "-g", "-rdynamic", f'-DVERSION="{version}"']
    subprocess.run([*compiler, *sources, "-o", program], check=True)
    run = harness.record(tmp_path / "recording", program)
    assert len(notes_on(run, expected)) == 1, run.text
    line = harness.line_of(FOLDER / "other_python.c", "= cuInit")
    assert harness.stalls_at(run.json, "other_python.c", line), run.text
