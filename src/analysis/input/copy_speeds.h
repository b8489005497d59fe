/* How fast bytes move, where a recording does not show it. A byte a nanosecond is 1 GB/s. */
#pragma once

/* The bus: what each generation of PCIe carries in practice, from or to pinned memory. */
#define SB_PCIE_5_BYTES_PER_NS 50
#define SB_PCIE_4_BYTES_PER_NS 24
#define SB_PCIE_3_BYTES_PER_NS 12
/* For a guess that has to do for any GPU. */
#define SB_TYPICAL_BUS_BYTES_PER_NS (SB_PCIE_5_BYTES_PER_NS / 2)
/* No link to the host is slower or faster than these. A copy that seems so was mistimed. */
#define SB_SLOWEST_BUS_BYTES_PER_NS 1
#define SB_FASTEST_BUS_BYTES_PER_NS 500

/* The driver stages pageable memory through a buffer of its own, at the speed of one core. */
#define SB_PAGEABLE_BYTES_PER_NS 10
/* A copy of memory that is already resident is faster than this; one of a file need not be. */
#define SB_RESIDENT_BYTES_PER_NS 4
/* What a pageable copy can take by itself on a bad day. */
#define SB_SLOWEST_PAGEABLE_NS_PER_BYTE 4

#define SB_WITHIN_GPU_BYTES_PER_NS 500
#define SB_PREFETCH_BYTES_PER_NS 20
/* Pinning a buffer, beyond what first touching it would have cost anyway. */
#define SB_PINNING_BYTES_PER_NS 10
/* No pass of the host's over an array is faster than this. */
#define SB_FASTEST_HOST_PASS_BYTES_PER_NS 50
