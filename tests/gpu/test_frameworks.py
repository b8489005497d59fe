"""Real frameworks on the GPU. Imports cost more than the cases, so each script runs once plainly
and once recorded, all scripts at a time. Sharing the GPU can only make a wait longer."""

import fcntl
import importlib.util
import json
import os
import pickle
import re
import socket
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import harness
import pytest
from harness import MS

pytestmark = pytest.mark.gpu

SCRIPTS = Path(__file__).with_name("frameworks")
TIMEOUT_S = 150
# Each case keeps the GPU busy for 0.1 s or more, twice.
LEAST_WAIT_NS = 50 * MS


@dataclass(frozen=True)
class Program:
    script: str
    needs: tuple
    cases: tuple = ()
    flags: tuple = ()
    ranks: int = 0

    @property
    def path(self):
        return SCRIPTS / self.script

    def line(self, marker):
        return harness.line_of(self.path, f"# {marker}")

    def is_installed(self):
        return all(importlib.util.find_spec(module) for module in self.needs)

    def command(self, is_quick):
        if not self.ranks:
            return [sys.executable, self.path, *self.cases, *["--no-compiled"] * is_quick]
        with socket.create_server(("127.0.0.1", 0)) as unused:
            port = unused.getsockname()[1]
        options = [f"--nproc-per-node={self.ranks}", "--master-addr=127.0.0.1"]
        torchrun = [sys.executable, "-m", "torch.distributed.run", *options]
        return [*torchrun, f"--master-port={port}", self.path]


PROGRAMS = {
    "pytorch": Program("pytorch_cases.py", ("torch", "triton")),
    "cupti": Program("pytorch_cases.py", ("torch", "triton"), ("profiler",), ("--cupti",)),
    "cupy": Program("cupy_cases.py", ("cupy",)),
    "numba": Program("numba_cases.py", ("numba_cuda",)),
    "jax": Program("jax_cases.py", ("jax",)),
    "torchrun": Program("gloo_ranks.py", ("torch",), ranks=2),
}


def variables(folder):
    """The recorded run finds what the plain run compiled."""
    return {
        "TORCHINDUCTOR_CACHE_DIR": folder / "torchinductor_cache",
        "TORCHINDUCTOR_COMPILE_THREADS": 1,
        "TRITON_CACHE_DIR": folder / "triton_cache",
        "CUPY_CACHE_DIR": folder / "cupy_cache",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": 2,
    }


def run_plainly(name, folder, is_quick):
    env = harness.environment("gpu", **variables(folder))
    return harness.execute(*PROGRAMS[name].command(is_quick), env=env, timeout=TIMEOUT_S)


def run_recorded(name, folder, is_quick):
    program = PROGRAMS[name]
    options = {"driver": "gpu", "flags": program.flags, "env": variables(folder)}
    return harness.record(folder / name, *program.command(is_quick), timeout=TIMEOUT_S, **options)


def run_together(function, names, folder, is_quick):
    """A run that fails leaves its traceback, so that only its own tests fail."""

    def outcome_of(name):
        try:
            return function(name, folder, is_quick)
        except Exception:
            return traceback.format_exc()

    with ThreadPoolExecutor(len(PROGRAMS)) as pool:
        return dict(zip(names, pool.map(outcome_of, names), strict=True))


@dataclass
class Runs:
    plain_runs: dict
    recorded_runs: dict

    def plain(self, name):
        return self._pick(self.plain_runs, name)

    def recorded(self, name):
        return self._pick(self.recorded_runs, name)

    @staticmethod
    def _pick(outcomes, name):
        if name not in outcomes:
            pytest.skip("needs " + " and ".join(PROGRAMS[name].needs))
        if isinstance(outcomes[name], str):
            pytest.fail(outcomes[name], pytrace=False)
        return outcomes[name]


@pytest.fixture(scope="module")
def runs(tmp_path_factory, pytestconfig):
    """The quick suite leaves out torch.compile, which takes longer than all the rest."""
    is_quick = pytestconfig.getoption("--quick")
    base = tmp_path_factory.getbasetemp()
    # pytest-xdist's workers have sibling folders, and share one set of runs.
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "frameworks"
    folder.mkdir(exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        saved = folder / "runs.pickle"
        if not saved.exists():
            names = [name for name, program in PROGRAMS.items() if program.is_installed()]
            plain = run_together(
                run_plainly, [n for n in names if not PROGRAMS[n].flags], folder, is_quick
            )
            recorded = run_together(run_recorded, names, folder, is_quick)
            saved.write_bytes(pickle.dumps((plain, recorded)))
        return Runs(*pickle.loads(saved.read_bytes()))


def result_of(case, stdout):
    found = re.search(rf"^result {case} (.*)$", stdout, re.MULTILINE)
    return json.loads(found[1]) if found else None


def waits_of(runs, name, case):
    """The stalls at the case's waiting line, and what to show if they are wrong."""
    program, run = PROGRAMS[name], runs.recorded(name)
    assert result_of(case, run.stdout) is not None, run.text
    stalls = harness.stalls_at(run.json, program.path, program.line(f"{case} waits"))
    lines = [run.text, f"At the line where {case} waits:"]
    for stall in stalls:
        lines.append(f"{stall['call']} via {stall['via']}: {stall['total_ns']} ns")
        fields = ("ns", "kind", "name", "site", "role")
        lines += [f"  {[cause[field] for field in fields]}" for cause in stall["causes"][:4]]
    return stalls, "\n".join(lines)


def idle_ns_at(runs, name, marker, kind=None):
    program = PROGRAMS[name]
    return sum(
        cause["ns"]
        for line in runs.recorded(name).json["idle_by_line"]
        if harness.is_at(line["site"], program.path, program.line(marker))
        for cause in line["causes"]
        if kind in (None, cause["kind"])
    )


def awaited_ns(stalls, kind, kernel, path, lines):
    return sum(
        cause["ns"]
        for stall in stalls
        for cause in stall["causes"]
        if cause["kind"] == kind
        and kernel in (cause["name"] or "")
        and any(harness.is_at(cause["site"], path, line) for line in lines)
    )


BLAMED = [
    ("pytorch", "item", "kernel", "spin_kernel"),
    ("pytorch", "nonzero", "kernel", "spin_kernel"),
    ("pytorch", "graph", "graph", "spin_kernel"),
    ("pytorch", "loader", "kernel", "spin_kernel"),
    ("pytorch", "profiler", "kernel", "spin_kernel"),
    ("pytorch", "triton_kernel", "kernel", "iterate_in_triton"),
    ("cupy", "raw_kernel", "kernel", "iterate_in_cupy"),
    ("numba", "jitted", "kernel", "iterate_in_numba"),
    ("torchrun", "all_reduce", "kernel", "spin_kernel"),
]
CASES = [
    *(row[:2] for row in BLAMED),
    ("pytorch", "backward"),
    ("pytorch", "compiled"),
    ("jax", "dispatch"),
]


@pytest.mark.parametrize(("name", "case"), CASES)
@pytest.mark.gpu_quick(*(f"{name}-{case}" for name, case in CASES if case != "compiled"))
def test_results_are_those_of_a_plain_run(runs, name, case):
    plain, recorded = runs.plain(name), runs.recorded(name)
    expected = result_of(case, plain.stdout)
    assert expected is not None, "It fails without stallblame:\n" + plain.stderr
    assert result_of(case, recorded.stdout) == expected, recorded.text


@pytest.mark.parametrize(
    ("name", "case", "kind", "kernel"), [*BLAMED, ("cupti", "profiler", "kernel", "spin_kernel")]
)
@pytest.mark.gpu_quick
def test_names_both_lines_and_the_kernel(runs, name, case, kind, kernel):
    program = PROGRAMS[name]
    stalls, shown = waits_of(runs, name, case)
    launch = [program.line(f"{case} launches")]
    assert awaited_ns(stalls, kind, kernel, program.path, launch) > LEAST_WAIT_NS, shown


@pytest.mark.parametrize(
    ("name", "case", "function"),
    [
        ("pytorch", "item", "item"),
        ("pytorch", "nonzero", "nonzero"),
        ("cupy", "raw_kernel", "asnumpy"),
        ("numba", "jitted", "copy_to_host"),
    ],
)
@pytest.mark.gpu_quick
def test_names_the_library_function_that_the_line_called(runs, name, case, function):
    stalls, shown = waits_of(runs, name, case)
    assert stalls, shown
    assert function in (stalls[0]["via"] or ""), shown


def test_compiled_kernels_belong_to_the_users_code_not_the_generated_file(runs):
    program = PROGRAMS["pytorch"]
    stalls, shown = waits_of(runs, "pytorch", "compiled")
    # Dynamo puts the call of the compiled graph on one of the function's own lines.
    lines = [program.line("compiled begins"), program.line("compiled computes")]
    assert awaited_ns(stalls, "kernel", "triton_poi", program.path, lines) > LEAST_WAIT_NS, shown


@pytest.mark.gpu_quick
def test_launches_from_the_backward_thread_are_labelled(runs):
    stalls, shown = waits_of(runs, "pytorch", "backward")
    kernels = [c for stall in stalls for c in stall["causes"] if c["kind"] == "kernel"]
    assert sum(c["ns"] for c in kernels if "backward" in (c["role"] or "")) > LEAST_WAIT_NS, shown


@pytest.mark.gpu_quick
def test_loader_workers_leave_no_recording_of_their_own(runs):
    run = runs.recorded("pytorch")
    assert result_of("loader", run.stdout), run.text
    processes = [p for p in run.json["processes"] if "pytorch_cases.py" in p["command"]]
    assert [process["complete"] for process in processes] == [True], run.text


@pytest.mark.gpu_quick
def test_torch_profiler_still_gets_its_gpu_events(runs):
    run = runs.recorded("pytorch")
    assert result_of("profiler", run.stdout) == [1, 1], run.text


@pytest.mark.gpu_quick
def test_the_host_is_sampled_while_torch_profiler_runs(runs):
    """It sleeps for 100 ms, twice."""
    slept_ns = idle_ns_at(runs, "pytorch", "profiler idles", "sleep")
    assert slept_ns > 150 * MS, runs.recorded("pytorch").text


@pytest.mark.gpu_quick
def test_cupti_gives_way_to_torch_profiler(runs):
    run = runs.recorded("cupti")
    assert "cupti-taken" in [note["id"] for note in run.json["notes"]], run.text


@pytest.mark.gpu_quick
def test_jax_work_is_seen(runs):
    run = runs.recorded("jax")
    devices = [device for process in run.json["processes"] for device in process["devices"]]
    assert sum(device["operations"] for device in devices) >= 600, (devices, run.text)
    assert sum(device["busy_ns"] for device in devices) > LEAST_WAIT_NS, (devices, run.text)


@pytest.mark.gpu_quick
@pytest.mark.parametrize("case", ["until_ready", "as_array"])
def test_a_jax_wait_outside_cuda_is_a_stall_and_no_idle_time(runs, case):
    stalls, shown = waits_of(runs, "jax", case)
    waited_ns = sum(harness.cause_ns(stalls, kind) for kind in ("kernel", "graph"))
    assert waited_ns > LEAST_WAIT_NS, shown
    assert idle_ns_at(runs, "jax", f"{case} waits") < waited_ns / 5, shown


@pytest.mark.gpu_quick
def test_torchrun_gives_one_report_that_says_the_ranks_share_a_gpu(runs):
    run = runs.recorded("torchrun")
    ranks = [process["rank"] for process in run.json["processes"]]
    assert [rank for rank in ranks if rank is not None] == [0, 1], run.text
    assert len(run.json["shared_gpus"]) == 1, run.text
    stalls, shown = waits_of(runs, "torchrun", "all_reduce")
    assert stalls, shown
    assert len({thread["process"] for thread in stalls[0]["threads"]}) == 2, shown
