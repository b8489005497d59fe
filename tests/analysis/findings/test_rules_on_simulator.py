"""The rules that need the shim, cuobjdump or NVML, on the simulated driver."""

import json
import shutil
import struct
import sys
from pathlib import Path

import harness
import pytest
from harness import MS, US
from synthetic import Process, ReturnFlag, layout
from synthetic.things import NativeFrame

POINTING = harness.SOURCE / "tests/fixtures/python/pointing_launches.py"
KERNELS = harness.SOURCE / "tests/fixtures/programs/hinted_kernels.cu"
PROGRAMS = harness.BUILD / "tests/fixtures/programs"
NVCC = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
CUOBJDUMP = shutil.which("cuobjdump") or shutil.which("/usr/local/cuda/bin/cuobjdump")

HINTS = {
    "looped_atomics": ["kernel-atomics"],
    "one_atomic_a_block": [],
    "flushes_its_bins": [],
    "first_thread_counts": [],
    "double_constant": ["kernel-fp64"],
    "float_sine": [],
    "drops_its_sum": ["kernel-no-stores"],
    "spins": [],
}
EMPTY_KERNELS = {"drops_its_sum", "spins"}


def rules(result, *prefixes):
    return [f["rule"] for f in result["findings"] if f["rule"].startswith(prefixes)]


def run_pointing(folder, case, **env):
    env["PYTHONPATH"] = harness.SUPPORT
    return harness.record(folder / "recording", sys.executable, POINTING, case, env=env)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("mapped", ["zero-copy"]),
        ("mapped-struct-inside-library", ["zero-copy"]),
        ("mapped-struct-extra", ["zero-copy"]),
        ("mapped-freed", []),
        ("flag", []),
        ("device", []),
        ("device-extra", []),
        ("managed-inside", ["managed-memory"]),
        ("managed-prefetched", []),
        ("managed-prefetched-back", ["managed-memory"]),
    ],
)
def test_arguments_are_followed_into_mapped_and_managed_memory(tmp_path, case, expected):
    assert rules(run_pointing(tmp_path, case).json, "zero-copy", "managed-memory") == expected


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """Call it with nvcc's flags to get the kernels so built."""
    if not NVCC:
        pytest.skip("needs nvcc")
    folder = tmp_path_factory.mktemp("kernels")

    def build(*flags):
        path = folder / "".join(flags).strip("-")
        if not path.exists():
            done = harness.execute(NVCC, *flags, KERNELS, "-o", path)
            assert done.returncode == 0, done.stderr
        return path

    return build


def program_with(folder, image):
    """A program that holds the image where nvcc would have put it."""
    program = folder / "program"
    section = f"--add-section=.nv_fatbin={image}"
    assert not harness.execute(
        "objcopy", section, PROGRAMS / "launch_from_image", program
    ).returncode
    return program


def run_kernel(folder, image, kernel, ns=200 * MS):
    return harness.record(folder / "recording", program_with(folder, image), image, ns, kernel).json


def report_on_kernel(folder, image, kernel, **env):
    """The recording is synthetic, since a busy machine can make even an empty kernel seem long."""
    process, site = Process(), [NativeFrame(str(program_with(folder, image)), 0x1000)]
    ends = MS + (20 * US if kernel in EMPTY_KERNELS else 20 * MS)
    process.launch(kernel, MS, ends=ends, site=site)
    process.sync_stream(at=MS + 10 * US, until=ends + 2 * US, site=11)
    words = harness.STALLBLAME, "report", "--format=json", process.write(folder / "recording")
    return json.loads(harness.execute(*words, env=harness.environment(**env)).stdout)


def stand_in(folder, script):
    """A PATH whose cuobjdump is the script."""
    path = folder / "cuobjdump"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return f"{folder}:/usr/bin:/bin"


def assert_hints(result, kernel):
    found = [f for f in result["findings"] if f["rule"].startswith("kernel-")]
    assert [finding["rule"] for finding in found] == HINTS[kernel]
    assert all(finding["hint"] and finding["subject"] == kernel for finding in found)


@pytest.mark.parametrize("kernel", HINTS)
def test_hints_come_from_a_kernels_ptx(tmp_path, compiled, kernel):
    env = {} if CUOBJDUMP else {"PATH": stand_in(tmp_path, f"cat {compiled('-ptx')}")}
    assert_hints(report_on_kernel(tmp_path, compiled("-fatbin"), kernel, **env), kernel)


@pytest.mark.skipif(not CUOBJDUMP, reason="needs cuobjdump")
def test_a_recorded_launch_leads_to_its_kernels_code(tmp_path, compiled):
    assert_hints(run_kernel(tmp_path, compiled("-fatbin"), "looped_atomics"), "looped_atomics")


def test_a_hint_keeps_its_rank_when_ranks_are_folded_out_of_order(tmp_path, compiled):
    site = [NativeFrame(str(program_with(tmp_path, compiled("-fatbin"))), 0x1000)]
    for rank, kernel in enumerate(["looped_atomics", "spins"]):
        process = Process(pid=100 + rank, rank=rank, world_size=2)
        for at in range(MS, 1500 * MS, MS):
            process.launch(kernel, at, ends=at + MS // 2, site=site)
            process.sync_stream(at=at + MS // 10, until=at + MS // 2, site=11)
        process.write(tmp_path / "source", segment_bytes=1024)
    feeder = harness.SUPPORT / "feed_segments.py"
    words = sys.executable, feeder, tmp_path / "source", "heads"
    env = {} if CUOBJDUMP else {"PATH": stand_in(tmp_path, f"cat {compiled('-ptx')}")}
    run = harness.record(tmp_path / "rec", *words, flags=["--max-size", "1MB"], env=env)
    report = harness.STALLBLAME, "report", "--format", "json", run.folder
    findings = json.loads(harness.execute(*report, env=harness.environment(**env)).stdout)[
        "findings"
    ]
    assert [f["rank"] for f in findings if f["rule"] == "kernel-atomics"] == [0]


@pytest.mark.slow
@pytest.mark.skipif(not CUOBJDUMP, reason="needs cuobjdump")
@pytest.mark.parametrize("kernel", list(HINTS)[:4])
def test_without_ptx_a_long_kernel_is_disassembled(tmp_path, compiled, kernel):
    image = compiled("-fatbin", "-gencode=arch=compute_90,code=sm_90")
    assert_hints(run_kernel(tmp_path, image, kernel, ns=600 * MS), kernel)


@pytest.mark.parametrize(
    "script",
    [
        "exit 1",
        "echo '.entry drops_its_sum('; echo '.param .u64 a'; echo ') {'",
        "yes",
        pytest.param("sleep 600", marks=pytest.mark.slow),
    ],
    ids=["fails", "cut short", "floods", "hangs"],
)
def test_a_broken_cuobjdump_costs_only_the_hints(tmp_path, compiled, script):
    path = stand_in(tmp_path, script)
    result = report_on_kernel(tmp_path, compiled("-fatbin"), "drops_its_sum", PATH=path)
    assert result["stalls"]
    assert rules(result, "kernel-") == []


@pytest.mark.parametrize(
    ("flags", "expected"),
    [("-fatbin -G", ["slow-setup"]), ("-ptx -G", ["slow-setup"]), ("-fatbin -lineinfo", [])],
)
def test_device_debug_code_is_told_from_line_information(tmp_path, compiled, flags, expected):
    result = run_kernel(tmp_path, compiled(*flags.split()), "float_sine")
    assert rules(result, "slow-setup") == expected


@pytest.mark.parametrize(
    ("code", "image"), [("code=sm_80", (1 << 8, 80)), ("code=compute_80", (0, 0))]
)
def test_an_images_architectures_and_the_gpus_are_on_record(tmp_path, compiled, code, image):
    fatbin = compiled("-fatbin", f"-gencode=arch=compute_80,{code}")
    settings = {"LD_PRELOAD": harness.SHIM, "STALLBLAME_OUTPUT": tmp_path, "STALLBLAME_REPORT": 0}
    env = harness.environment(**settings)
    assert not harness.execute(PROGRAMS / "launch_from_image", fatbin, 0, "k", env=env).returncode
    (segment,) = (path.read_bytes() for path in tmp_path.glob("*.sbr"))
    images, capabilities = [], []
    for record, offset, size in layout.walk(segment):
        if record is layout.Record.END:
            break
        whole = segment[offset : offset + size].ljust(64, b"\0")
        fields = layout.FIELDS[record].unpack_from(whole, layout.RECORD_HEADER.size)
        if record is layout.Record.CONTEXT:
            capabilities.append(fields[-1])
        elif record is layout.Record.RETURN and fields[-1] & ReturnFlag.IMAGE_READ:
            images.append(struct.unpack_from("<II", whole, 24))
    assert (images, capabilities) == ([image], [90])


@pytest.fixture(scope="module")
def simulated_uuid(tmp_path_factory):
    run = run_pointing(tmp_path_factory.mktemp("uuid"), "device")
    return run.json["processes"][0]["devices"][0]["uuid"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"PIDS": "7000001 7000002"}, ["shared-gpu"]),
        ({"PIDS": "7000001 7000001"}, []),
        ({"PIDS": "7000001 7000002", "UUID": "GPU-another"}, []),
        ({"PIDS": "7000001 7000002", "HANGS": 1}, []),
    ],
    ids=["a stranger", "only us, in another namespace", "on another GPU", "NVML hangs"],
)
def test_nvml_tells_of_other_processes(tmp_path, simulated_uuid, settings, expected):
    settings = {"UUID": simulated_uuid, "ASKED": tmp_path / "asked"} | settings
    env = {f"MOCK_NVML_{name}": value for name, value in settings.items()}
    env["LD_LIBRARY_PATH"] = f"{harness.SIMULATOR}:{PROGRAMS}"
    run = run_pointing(tmp_path, "device-lingering", **env)
    assert Path(settings["ASKED"]).exists()
    assert rules(run.json, "shared-gpu") == expected
    assert ("1 other process was on GPU 0" in run.text) == bool(expected)
