"""Makes up a data-parallel job of any size, quickly.

A few ranks are built call by call. Every rank is a copy of one of those, with its own identity
written over the first segment, and hard links for the other segments.
"""

import os
import random
import struct
from pathlib import Path

from harness import MS, US
from synthetic import Frame, Process, nccl
from synthetic.encoder import split_into_segments
from synthetic.layout import BlockedOn, Record

GPUS_PER_HOST = 8
STEPS = 10
STRAGGLER = 5
SLEEP_LINE = 40
SLEEP_NS = 30 * MS
VARIANTS = 3
SEGMENT_BYTES = 64 * 1024

# What stands in a model's records until a rank's own values replace it.
_HOST, _PID, _RANK, _START_NS, _IDENTITY = "nHHHHH", 0x5EEDFAD, 0x7EEDBEE, 10**12, 0xC0FFEE


def _kernel_times(variant, layers):
    chance = random.Random(variant)
    return [[chance.randint(40 + n, 44 + n) * US for n in range(layers)] for _ in range(STEPS)]


def _model(variant, world_size, layers):
    """Each step has a kernel for each layer, a collective and a copy back. The last variant sleeps
    before each step, and all wait for it."""
    process = Process(_HOST, _PID, _RANK, world_size, start_ns=_START_NS)
    world = nccl.Communicator(_IDENTITY, world_size, _RANK)
    process.call("cuInit", MS, 200 * MS)
    nccl.define(process, world)
    library = Frame("/env/site-packages/torch/nn/functional.py", 100, "linear")
    own, latest = _kernel_times(variant, layers), _kernel_times(VARIANTS, layers)
    start = 300 * MS
    for step in range(STEPS):
        now = gpu_free = start + SLEEP_NS * (variant == VARIANTS)
        if now > start:
            process.sample(start, now, site=SLEEP_LINE, blocked_on=BlockedOn.SLEEP)
        for layer, ns in enumerate(own[step]):
            now, gpu_free = now + 12 * US, gpu_free + ns
            site = [library, Frame(f"/app/layer_{layer % 20}.py", layer + 1, "forward")]
            name = f"_Z4gemmILi{layer}EEvPKfS1_Pfi"
            process.launch(name, now, ends=gpu_free, site=site, range="step/forward")
        end = start + SLEEP_NS + sum(latest[step]) + 2 * MS
        nccl.enqueue(process, world, nccl.Kind.ALL_REDUCE, now + 12 * US, ends=end, site=87)
        process.copy(now + 24 * US, end + 8 * US, site=88, range="step")
        start = end + 100 * US
    records = [_with_command_id(record) for record in process.records()]
    return process.primary.uuid, split_into_segments(records, SEGMENT_BYTES)


def _with_command_id(record):
    """As under srun and stallblame-exec, each rank is a command of its own."""
    kind, words = struct.unpack_from("<HH", record)
    if kind != Record.PROCESS:
        return record
    return struct.pack("<HH", kind, words + 2) + record[4:] + struct.pack("<8xQ", _PID)


def _with_identity(segment, uuid, rank):
    for old, new in (
        (_HOST.encode(), b"n%05d" % (rank // GPUS_PER_HOST)),
        (struct.pack("<I", _PID), struct.pack("<I", 1000 + rank)),
        (struct.pack("<i", _RANK), struct.pack("<i", rank)),
        (uuid, struct.pack("<4I", 1, 2, 3, rank)),
    ):
        assert old in segment
        segment = segment.replace(old, new)
    return segment


def write_job(folder, world_size, ranks=None, layers=300):
    Path(folder).mkdir(parents=True, exist_ok=True)
    models = [_model(variant, world_size, layers) for variant in range(VARIANTS + 1)]
    first_with_model = {}
    for rank in range(world_size) if ranks is None else ranks:
        variant = VARIANTS if rank == STRAGGLER else rank % VARIANTS
        uuid, (first, *rest) = models[variant]
        prefix = f"{folder}/n{rank // GPUS_PER_HOST:05}-{1000 + rank}-0badcafe"
        Path(f"{prefix}.000000.sbr").write_bytes(_with_identity(first, uuid, rank))
        original = first_with_model.setdefault(variant, prefix)
        for sequence, segment in enumerate(rest, 1):
            suffix = f".{sequence:06}.sbr"
            if original == prefix:
                Path(prefix + suffix).write_bytes(segment)
            else:
                os.link(original + suffix, prefix + suffix)
