/* Tells whether a kernel's arguments point into mapped host memory, or into managed memory that was
 * not prefetched. In a program that has neither, a launch costs one load. */
#pragma once

#include "cuda/hooked_call.h"

/* After an allocation of pinned or of managed memory, and after any free. */
void sb_memory_allocated(uint64_t address, size_t bytes, enum sb_memory_kind kind);
void sb_memory_freed(uint64_t address);

/* After a prefetch, or advice, that says where the allocations at these addresses should be. */
void sb_memory_placed(const CUdeviceptr *addresses, size_t count, bool on_gpu);
void sb_batch_placed(const CUdeviceptr *addresses, size_t count, const CUmemLocation *locations,
                     const size_t *starts, size_t location_count);
void sb_memory_advised(CUdeviceptr address, CUmem_advise advice);

/* After a launch has succeeded, which shows that its arguments can be read. Reads a sample. */
void sb_read_arguments(struct sb_hooked_call *call, void *kernel, void **arguments, void **extra);
