"""pointing_launches.py CASE: launches on the simulated driver, with arguments as CASE says."""

import ctypes
import os
import sys
import time
from ctypes import addressof, c_size_t, c_uint64, c_void_p

from client import Driver

PTX = b"""
.entry plain(.param .u64 ns, .param .u32 count, .param .u64 data) { }
.entry nested(.param .u64 ns, .param .u32 count, .param .align 8 .b8 table[24]) { }
"""
BYTES = 1 << 20
KERNEL_NS = 20_000_000
CPU = 2**32 - 1

words = set(sys.argv[1].split("-"))
cuda = Driver()
name = b"nested" if "struct" in words else b"plain"
if "library" in words:
    library = cuda.make("cuLibraryLoadData", PTX, None, None, 0, None, None, 0)
    kernel = cuda.make("cuLibraryGetKernel", library, name)
else:
    kernel = cuda.make("cuModuleGetFunction", cuda.make("cuModuleLoadData", PTX), name)

memory = {
    "mapped": cuda.make("cuMemHostAlloc", BYTES, 2),
    "flag": cuda.make("cuMemHostAlloc", 4, 2),
    "managed": cuda.make("cuMemAllocManaged", BYTES, 1),
    "device": cuda.make("cuMemAlloc_v2", BYTES),
}
(kind,) = words & memory.keys()
address = memory[kind]
if "prefetched" in words:
    cuda.cuMemPrefetchAsync(address, BYTES, 0, None)
if "back" in words:
    cuda.cuMemPrefetchAsync(address, BYTES, CPU, None)
if "freed" in words:
    cuda.cuMemFreeHost(address)
if "inside" in words:
    address += BYTES // 2

# For a plain kernel, the word past its last argument is bait.
values = [7, 7, address] if "struct" in words else [address, memory["mapped"], 0]
block = (c_uint64 * 5)(KERNEL_NS, 7, *values)
arguments = (c_void_p * 3)(*(addressof(block) + 8 * index for index in range(3)))
size = c_size_t(ctypes.sizeof(block) if "struct" in words else 24)
extra = (c_void_p * 5)(1, addressof(block), 2, addressof(size), 0)
passed = (None, extra) if "extra" in words else (arguments, None)
for _ in range(2):
    cuda.cuLaunchKernel(kernel, 1024, 1, 1, 256, 1, 1, 0, None, *passed)
    cuda.cuStreamSynchronize(None)
if "lingering" in words:
    deadline = time.monotonic() + 60
    while not os.path.exists(os.environ["MOCK_NVML_ASKED"]) and time.monotonic() < deadline:
        time.sleep(0.01)
