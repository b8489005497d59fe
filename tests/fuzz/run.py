"""Makes seeds with the ordinary build, and runs each fuzz target on them. See tools/fuzz."""

import argparse
import gzip
import json
import re
import shutil
import struct
import sys
import tempfile
from pathlib import Path

import harmless
import harness
import nccl_recording
from synthetic import layout
from synthetic.programs import Program

SEGMENT = "host-1-00000000.000000.sbr"
LIMITS = ["-timeout=20", "-rss_limit_mb=2048", "-malloc_limit_mb=256"]
# What the short form tries, which takes each target a few seconds.
SHORT_RUNS = {
    "recording": 500,
    "packed": 300,
    "checkpoint": 300,
    "columns": 5000,
    "symbols": 100,
    "gpu_processes": 5000,
    "binary_code": 20000,
    "report": 500,
    "allow_list": 5000,
    "names": 20000,
    "command": 5000,
    "flags": 20000,
}
ALLOW_LIST = """# A comment.
a.cu:58
src/a.cu:A::step()   new-sync, hidden-wait   # another
third party/*:*
a.cu:58: a pasted line [max-stall]
"""
NAMES = [
    b"_Z11move_bodiesP4Bodyi",
    b"_ZN3cub6detail8for_each13static_kernelINS1_12policy_hub_tElN6thrust3addIfEEEEvT0_T1_",
    b"void at::native::kernel<4, f(T&)::{lambda(float)#1}, std::array<char*, 2ul> >(int)",
    b"(anonymous namespace)::Solver<int>::operator()<float>(int (*)[3]) const [clone .cold]",
    b"void thrust::cuda_cub::core::_kernel_agent<thrust::for_each_f<p<int>, add>, long>(long)",
]
COMMANDS = [
    b"srun\0-p\0gpu\0a\0--token\0made-up\0KEY=made-up\0pg://ann:made-up@db/x?sig=1&b=2",
    b'sh\0-c\0A_KEY="$B" a -u ann:x -H \'Authorization: Bearer x\' --c {\\"token\\": [1]}',
    b"2:/a1:b f(token=b'hf_MadeUpMadeUpMadeUp', d[\"pwd\"])  # -----BEGIN PRIVATE KEY----- x",
]
BINARY_CODE = [
    b".entry k(\n.param .u64 p\n)\n{\n$L1:\natom.global.add.u32 %r1, [%rd1], 1;\n"
    b"fma.rn.f64 %fd1, %fd2;\n@%p1 bra $L1;\nst.global.u32 [%rd1], %r1;\nret;\n}\n",
    b"Function : k\n/*0000*/ ATOMG.E.ADD R0, [R2], R1 ;\n/*0010*/ @P0 BRA 0x0 ;\n..........\n",
    struct.pack("<IHHQHHIQ40x", 0xBA55ED50, 1, 16, 56, 1, 1, 48, 8),
    struct.pack("<IHI6b12x", 50, 4, 18, 1, 1, 1, -5, 14, 13)
    + struct.pack("<3BQ", 0, 9, 2, 0x1000)
    + bytes([3, 5, 1, 0x4B, 8, 2, 4, 0, 1, 1]),
]


def as_checkpoint(segment):
    """Its records, but for the last, which would end the recording."""
    start = layout.SEGMENT_HEADER.size
    last = max(offset for _, offset, _ in layout.walk(segment))
    link = layout.RECORD_HEADER.pack(layout.Record.NEXT_SEGMENT, 1).ljust(layout.WORD_BYTES, b"\0")
    return segment[:start] + struct.pack("<QQQ", 100, 10, 0) + segment[start:last] + link


def without_real_paths(content):
    """Leaves the fuzzer no binary or source to read, which would take most of its time."""
    return re.sub(rb"/(tmp|usr|lib|tests)/", lambda folder: folder[0].upper(), content)


def short_report(folder):
    report = harness.report("--stacks", folder)
    return json.dumps(report | {"stalls": report["stalls"][:2]}, separators=",:").encode()


def make_seeds(scratch):
    """Each target's seeds. The first segment and the first symbols.json belong together."""
    segments, packed, symbols, reports = [], [], [], []
    trial = shutil.copy(harmless.TRIAL, scratch / "trial")
    mock = harmless.library("mock_cupti")
    cupti = {"after": [mock], "STALLBLAME_CUPTI": 1, "STALLBLAME_CUPTI_LIBRARY": mock}
    for name, settings in {"every_own_call": {}, "one_stall": cupti, "green_context": {}}.items():
        folder = scratch / name
        harmless.succeed(trial, name, env=harmless.preloaded(folder, **settings))
        reports.append(short_report(folder))
        segments += [path.read_bytes() for path in folder.glob("*.sbr")]
        symbols.append(gzip.decompress((folder / "symbols.json.gz").read_bytes()))
    for seed in range(6):
        folder = Program(seed, calls=30, lines=8).process.write(scratch / f"synthetic{seed}")
        segments += [path.read_bytes() for path in folder.glob("*.sbr")]
    reports.append(short_report(folder))
    for scenario in ("captured", "two_in_a_group"):
        nccl_recording.run_preloaded(scratch, scenario, 2)
    segments += [path.read_bytes() for path in sorted(scratch.glob("tmp*/*.sbr"))]

    # The command packs only the segments that a process has left behind.
    harness.record(scratch / "packed", trial, "stress", 12, env=harmless.QUICK)
    packed += [path.read_bytes() for path in sorted((scratch / "packed").glob("*.zst"))[:1]]
    columns = [without_real_paths(layout.decompress(content)) for content in packed]
    assert columns, "nothing was packed"
    segments, symbols, reports = (
        [without_real_paths(seed) for seed in seeds] for seeds in (segments, symbols, reports)
    )
    return {
        "recording": segments,
        "packed": columns + packed + segments[-1:],
        "checkpoint": [as_checkpoint(segment) for segment in segments],
        "gpu_processes": [b"node1 1200 GPU-00-11 2 71 72\nnode1 1300 GPU-00-11 1 71\n"],
        "binary_code": BINARY_CODE,
        "columns": columns + segments,
        "symbols": symbols,
        "report": reports,
        "allow_list": [ALLOW_LIST.encode(), ALLOW_LIST.encode("utf-16")],
        "names": NAMES,
        "command": COMMANDS,
        "flags": [b"1.5s", b"0", b"20ms", b"3h", b"kernel", b"../a/b", b"512M"],
    }


def fuzz(fuzzer, target, seeds, scratch, seconds):
    """Returns whether nothing was found. Findings are kept beside the fuzzer."""
    folder, corpus = scratch / f"{target}-folder", scratch / f"{target}-corpus"
    folder.mkdir()
    corpus.mkdir()
    (folder / SEGMENT).write_bytes(seeds["recording"][0])
    (folder / "symbols.json").write_bytes(seeds["symbols"][0])
    for index, seed in enumerate(seeds[target]):
        (corpus / str(index)).write_bytes(seed)
    length = (
        [f"-max_total_time={seconds}"] if seconds else [f"-runs={SHORT_RUNS[target]}", "-seed=1"]
    )
    flags = [*LIMITS, *length, f"-artifact_prefix={fuzzer.parent}/{target}-"]
    env = harness.environment(FUZZ_TARGET=target, DEBUGINFOD_URLS="")
    done = harness.execute(
        fuzzer, *flags, corpus, env=env, cwd=folder, timeout=seconds + 600, errors="replace"
    )
    if done.returncode:
        print(f"{target} failed:", re.sub(r"(?m)^(#\d+\t|INFO: ).*\n", "", done.stderr), sep="\n")
    else:
        print(f"{target}: {done.stderr.splitlines()[-1]}", flush=True)
    return not done.returncode


def main():
    parser = argparse.ArgumentParser(prog="tools/fuzz")
    parser.add_argument("fuzzer", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--seconds", type=int, default=0, help="for each target; else a short run")
    parser.add_argument("--target", action="append", choices=SHORT_RUNS, help="default: all")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        seeds = make_seeds(scratch)
        passed = [
            fuzz(options.fuzzer.resolve(), target, seeds, scratch, options.seconds)
            for target in options.target or SHORT_RUNS
        ]
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
