"""One rank of a job: it computes, then joins a collective, which lasts until the last rank joins.

usage: rank.py RANK_VARIABLE [SLOW_RANK]
"""

import os
import sys

import gpulib

COMPUTE_MS = 150
SLOW_COMPUTE_MS = 900
REDUCE_MS = 20

rank = os.environ[sys.argv[1]]
slow_ranks = sys.argv[2:]
compute_ms = SLOW_COMPUTE_MS if rank in slow_ranks else COMPUTE_MS
slowest_ms = SLOW_COMPUTE_MS if slow_ranks else COMPUTE_MS

gpulib.start()
gpulib.launch("compute", compute_ms)  # compute launches
gpulib.fetch()  # compute waits
collective_ms = slowest_ms - compute_ms + REDUCE_MS
gpulib.launch("ncclDevKernel_AllReduce_Sum_f32_RING_LL", collective_ms)  # collective launches
gpulib.synchronize()  # collective waits
