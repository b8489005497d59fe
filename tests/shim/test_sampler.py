"""What the sampler writes, read straight from its records, and that it harms no program."""

import functools
import platform
import shutil
import sys
from collections import namedtuple
from pathlib import Path

import harness
import pytest
from harmless import preloaded, succeed
from python_scripts import VARIABLES
from synthetic import layout
from synthetic.decoder import records_in
from synthetic.layout import BlockedOn, ProcessFlag, Record, SampleFlag

BUILT = harness.BUILD / "tests/fixtures/sampled"
PHASES = BUILT / "phases_O2"
SCRIPT = harness.SOURCE / "tests/fixtures/sampled/phases.py"
PYTHONS = [sys.executable] + [
    pytest.param(path, id=path.parts[-3], marks=[pytest.mark.slow] * (path.parts[-3] != "3.10"))
    for path in sorted(harness.SOURCE.glob(".venv/pythons/*/bin/python"))
]
WAITS = {"sleeps": BlockedOn.SLEEP, "reads": BlockedOn.IO, "locks": BlockedOn.LOCK}

Sample = namedtuple("Sample", "thread at_ns cpu_ns delay_ns stack holder flags blocked_on")
Stack = namedtuple("Stack", "native python")
Frame = namedtuple("Frame", "file function line")


@functools.cache
def functions_of(program):
    rows = map(str.split, harness.execute("nm", "-S", program).stdout.splitlines())
    return [(int(row[0], 16), int(row[1], 16), row[3]) for row in rows if len(row) == 4]


class Samples(list):
    """A stack's native part has the names of the functions that are the program's own."""

    def __init__(self, folder):
        self.strings, self.modules, self.tids = {0: ""}, {0: ""}, {}
        self.stacks = {0: Stack([], [])}
        for record, body in records_in(folder):
            if record in layout.FIELDS:
                form = layout.FIELDS[record]
                self.take(record, form.unpack_from(body.ljust(form.size, b"\0")), body[form.size :])

    def take(self, record, fields, tail):
        if record is Record.STRING:
            self.strings[fields[0]] = tail[: fields[1]].decode()
        elif record is Record.MODULE:
            self.modules[fields[0]] = self.strings[fields[1]]
        elif record is Record.THREAD:
            self.tids[fields[0]] = fields[1]
        elif record is Record.PROCESS:
            self.pid, self.flags = fields[0], fields[6]
        elif record is Record.STACK:
            self.stacks[fields[0]] = self.stack_of(tail, *fields[1:])
        elif record is Record.HOST_SAMPLE:
            self.append(Sample(*fields[:4], *map(self.stacks.get, fields[4:6]), *fields[6:]))

    def stack_of(self, tail, native_count, python_count):
        split = native_count * layout.NATIVE_FRAME.size
        end = split + python_count * layout.PYTHON_FRAME.size
        native = [
            name.split(".")[0]
            for address, module in layout.NATIVE_FRAME.iter_unpack(tail[:split])
            if Path(self.modules[module]).name.startswith("phases")
            for start, size, name in functions_of(self.modules[module])
            if start < address <= start + size
        ]
        python = [
            Frame(self.strings[file], self.strings[function], line)
            for file, function, line, _ in layout.PYTHON_FRAME.iter_unpack(tail[split:end])
        ]
        return Stack(native, python)

    def having(self, flags):
        return [sample for sample in self if sample.flags & flags == flags]

    def within(self, function, flags):
        return [sample for sample in self.having(flags) if function in sample.stack.native]

    def at(self, marker, flags):
        place = (str(SCRIPT), harness.line_of(SCRIPT, f"# {marker}"))
        return [
            s for s in self.having(flags) if place in [(f.file, f.line) for f in s.stack.python]
        ]


def sample(folder, *command, **settings):
    succeed(*command, env=preloaded(folder, **VARIABLES | settings))
    return Samples(folder)


def doctor(folder, *prefix, **settings):
    command = [*prefix, harness.STALLBLAME, "doctor", "-o", folder]
    lines = harness.execute(*command, env=harness.environment(**settings)).stdout.splitlines()
    return {words[1]: words[0] for words in map(str.split, lines) if len(words) > 2}


@pytest.fixture(scope="module")
def ways(tmp_path_factory):
    found = doctor(tmp_path_factory.mktemp("doctor"))
    if (found["stacks"], found["blocked"]) != ("ok", "ok"):
        pytest.skip("this machine hides other threads")
    return found


@pytest.mark.parametrize("level", ["O0", "O2"])
def test_a_native_thread_is_seen_where_it_waits_and_computes(ways, level, tmp_path):
    samples = sample(tmp_path, BUILT / f"phases_{level}", "kinds")
    assert samples.flags & ProcessFlag.SAMPLED
    assert {samples.tids[each.thread] for each in samples} == {samples.pid}
    for function, blocked_on in WAITS.items():
        found = [
            s for s in samples.within(function, SampleFlag.BLOCKED) if s.blocked_on == blocked_on
        ]
        assert found or platform.machine() != "x86_64", function
        assert all(each.stack.native[:3] == [function, "kinds", "main"] for each in found)
    running = samples.within("computes", SampleFlag.RUNNABLE)
    assert running or ways["running"] != "ok"
    assert all(each.stack.native[-4:-1] == ["computes", "kinds", "main"] for each in running)
    for clock in ("at_ns", "cpu_ns", "delay_ns"):
        readings = [getattr(each, clock) for each in samples]
        assert readings == sorted(readings)


def test_it_can_be_turned_off(tmp_path):
    samples = sample(tmp_path, PHASES, "kinds", STALLBLAME_SAMPLE=0)
    assert (samples, samples.flags & ProcessFlag.SAMPLED) == ([], 0)
    assert doctor(tmp_path, STALLBLAME_SAMPLE=0)["sampling"] == "skipped"


@pytest.mark.usefixtures("ways")
@pytest.mark.parametrize("python", PYTHONS)
def test_python_is_seen_with_its_gil_and_its_collections(python, tmp_path):
    samples = sample(tmp_path, python, SCRIPT, "kinds")
    asleep = [
        s for s in samples.at("sleeps", SampleFlag.BLOCKED) if s.blocked_on == BlockedOn.SLEEP
    ]
    assert {tuple(frame.function for frame in each.stack.python) for each in asleep} == {
        ("sleeps", "kinds", "<module>")
    }
    assert not any(each.flags & SampleFlag.HOLDS_GIL for each in asleep)
    assert samples.at("computes", SampleFlag.RUNNABLE | SampleFlag.HOLDS_GIL)
    assert samples.at("collects", SampleFlag.COLLECTING)
    assert not any(each.flags & SampleFlag.COLLECTING for each in asleep)
    holders = [each.holder.python for each in samples.having(SampleFlag.WANTS_GIL)]
    assert ["computes", "hogs"] in [[frame.function for frame in stack[:2]] for stack in holders]


@pytest.mark.usefixtures("ways")
def test_a_main_thread_that_never_calls_cuda_is_seen_waiting(tmp_path):
    samples = sample(tmp_path, sys.executable, SCRIPT, "waits_outside")
    waiting = samples.at("waits outside", SampleFlag.GPU_BUSY | SampleFlag.BLOCKED)
    assert {samples.tids[each.thread] for each in waiting} == {samples.pid}


@pytest.mark.usefixtures("ways")
@pytest.mark.parametrize("python", PYTHONS)
def test_restless_stacks_subinterpreters_and_shutdown_give_no_false_frames(python, tmp_path):
    samples = sample(tmp_path, python, SCRIPT, "restless", PYTHONMALLOC="debug")
    stacks = [each.stack.python for each in samples if each.stack.python]
    assert any(stack[0].function in ("descend", "numbers") for stack in stacks)
    files = {frame.file for stack in stacks for frame in stack}
    assert [file for file in files if not file.startswith("<") and not Path(file).exists()] == []
    assert not any(each.stack.python for each in samples.having(SampleFlag.TORN))


@pytest.mark.usefixtures("ways")
@pytest.mark.parametrize("what", ["churn", "forks", "descriptors"])
def test_threads_children_and_descriptors_come_to_no_harm(what, tmp_path):
    samples = sample(tmp_path, PHASES, what)
    assert samples.having(SampleFlag.BLOCKED) or samples.having(SampleFlag.RUNNABLE)


@pytest.mark.parametrize(
    "answer", ["kill", *(pytest.param(each, marks=pytest.mark.slow) for each in ("refuse", "trap"))]
)
@pytest.mark.parametrize("call", ["perf_event_open", "process_vm_readv", "pread64"])
def test_what_a_seccomp_filter_leaves_is_still_sampled(ways, call, answer, tmp_path):
    samples = sample(tmp_path, PHASES, "kinds", call, answer, "exec", PHASES, "kinds")
    assert samples[-1].cpu_ns > samples[0].cpu_ns
    assert bool(samples.having(SampleFlag.BLOCKED)) == (call != "pread64")
    assert bool(samples.within("sleeps", 0)) == (call == "perf_event_open") or call == "pread64"
    has_perf = call != "perf_event_open" and ways["running"] == "ok"
    assert bool(samples.within("computes", 0)) == has_perf


def test_under_the_programs_own_filter_no_child_is_started_and_time_is_still_counted(tmp_path):
    samples = sample(tmp_path, PHASES, "kinds", "wait4", "kill", "before")
    assert samples[-1].cpu_ns > samples[0].cpu_ns
    assert not samples.within("computes", 0)


def test_a_filter_that_comes_later_is_noticed(tmp_path):
    assert sample(tmp_path, PHASES, "kinds", "perf_event_open", "kill", "after")


def test_a_filter_sees_the_spare_arguments_of_seccomp(tmp_path):
    succeed(PHASES, "key", env=preloaded(tmp_path))


@pytest.mark.usefixtures("ways")
@pytest.mark.parametrize("when", ["amid", "amid-by-handle"])
def test_a_filter_that_comes_amid_a_sample_does_not_kill(when, tmp_path):
    assert sample(tmp_path, PHASES, "kinds", "process_vm_readv", "kill", when)


@pytest.mark.usefixtures("ways")
@pytest.mark.parametrize("kernel", ["gvisor", "no-proc"])
def test_a_poor_kernel_still_gives_pythons_lines(kernel, tmp_path):
    poor = {"after": [BUILT / "libpoor_kernel.so"], "POOR_KERNEL": kernel}
    samples = sample(tmp_path, sys.executable, SCRIPT, "kinds", **poor)
    assert samples.at("sleeps", SampleFlag.BLOCKED if kernel == "gvisor" else 0)
    assert samples.at("computes", SampleFlag.HOLDS_GIL)
    assert not samples.having(SampleFlag.RUN_DELAY)


@pytest.mark.usefixtures("ways")
@pytest.mark.parametrize(
    ("call", "topic", "health"),
    [("process_vm_readv", "stacks", "warning"), ("perf_event_open", "running", "skipped")],
)
def test_doctor_survives_a_filter_and_names_what_it_forbids(call, topic, health, tmp_path):
    found = doctor(tmp_path, PHASES, "-", call, "kill", "exec")
    assert (found[topic], found["blocked"], found["recording"]) == (health, "ok", "ok")


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["perf", "py-spy"])
def test_other_profilers_work_beside_it(ways, tool, tmp_path):
    path = shutil.which(tool) or shutil.which(tool, path=f"{sys.prefix}/bin")
    if not path or ways["running"] != "ok":
        pytest.skip(f"needs {tool}")
    output = tmp_path / "profile"
    env = preloaded(tmp_path / "recording", **VARIABLES)
    inner = ["env", f"LD_PRELOAD={env.pop('LD_PRELOAD')}", sys.executable, SCRIPT, "kinds"]
    flags = ["-e", "task-clock"] if tool == "perf" else ["-f", "raw", "-r", "500", "-s"]
    harness.execute(path, "record", *flags, "-o", output, "--", *inner, env=env)
    assert (b"python" if tool == "perf" else b"computes") in output.read_bytes()
    assert Samples(tmp_path / "recording").at("computes", SampleFlag.HOLDS_GIL)
