"""Jobs on real NCCL, whose ranks share one GPU, are answered as they were planted."""

import importlib.util
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import harness
import nccl_recording
import pytest
from nccl_recording import JOB
from planted_ranks import JAX, PLANTED, TORCH

pytestmark = pytest.mark.gpu

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", 4]
ON_LOOPBACK = ["--mca", "oob_tcp_if_include", "lo", "--host", "localhost:4"]
# Each one's package, and its script's words.
FRAMEWORKS = {
    "ddp": ("torch", harness.SOURCE / TORCH, "ddp"),
    "fsdp": ("torch", harness.SOURCE / TORCH, "fsdp"),
    "jax": ("jax", harness.SOURCE / JAX),
}
HANGS = ["never_joins", "other_size"]
HANG_LIFE_S = 8


def record_job(folder, scenario, launcher=(), life_s=30, exit_code=0):
    command = *launcher, JOB, scenario, folder / f"{scenario}.meeting", 4, 12, 60, life_s
    options = {"driver": "gpu", "env": nccl_recording.real_environment(), "exit_code": exit_code}
    return harness.record(folder / scenario, *command, timeout=60, **options).json


def record_framework(folder, name):
    """Two ranks, one under stallblame-exec and one under the bare preload."""
    package, *words = FRAMEWORKS[name]
    if not importlib.util.find_spec(package):
        pytest.skip(f"needs {package}")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        job = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": unused.getsockname()[1], "WORLD_SIZE": 2}
    job |= {"STALLBLAME_OUTPUT": folder / name, "STALLBLAME_REPORT": 0, "STALLBLAME_JOB": name}

    def run_rank(rank):
        launcher = ["env", f"LD_PRELOAD={harness.SHIM}"] if rank else [harness.EXEC_WRAPPER]
        env = harness.environment("gpu", **job, RANK=rank, OMP_NUM_THREADS=1)
        done = harness.execute(*launcher, sys.executable, *words, env=env, timeout=90)
        assert done.returncode == 0, done.stderr

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run_rank, range(2)))
    return harness.report(folder / name)


@pytest.fixture(scope="module")
def side_by_side(tmp_path_factory):
    """The planted delays are long enough to stand out while these share the GPU."""
    folder = tmp_path_factory.mktemp("nccl")
    with ThreadPoolExecutor(len(FRAMEWORKS) + len(HANGS)) as pool:
        jobs = {name: pool.submit(record_framework, folder, name) for name in FRAMEWORKS}
        return jobs | {
            name: pool.submit(record_job, folder, name, life_s=HANG_LIFE_S, exit_code=1)
            for name in HANGS
        }


@pytest.mark.parametrize("name", [*FRAMEWORKS, *HANGS])
def test_frameworks_and_hangs(side_by_side, name):
    PLANTED[name].check(side_by_side[name].result())


@pytest.mark.gpu_quick("chain")
@pytest.mark.parametrize("scenario", ["slow_kernel", "chain", "pipeline"])
def test_c_programs(tmp_path, scenario):
    PLANTED[scenario].check(record_job(tmp_path, scenario))


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")
def test_a_late_host_under_mpirun(tmp_path):
    PLANTED["late_host"].check(record_job(tmp_path, "late_host", MPIRUN + ON_LOOPBACK))
