/* Describes copies, memsets and prefetches: their size, and the kind of memory at each end. */
#pragma once

#include "cuda/hooked_call.h"

/* One end of a copy, as the call names it. */
struct sb_copy_end {
    CUmemorytype type;
    uint64_t address;
};

#define SB_HOST(pointer) ((struct sb_copy_end){CU_MEMORYTYPE_HOST, (uintptr_t)(pointer)})
#define SB_DEVICE(address) ((struct sb_copy_end){CU_MEMORYTYPE_DEVICE, address})
#define SB_ARRAY(array) ((struct sb_copy_end){CU_MEMORYTYPE_ARRAY, (uintptr_t)(array)})
#define SB_UNIFIED(address) ((struct sb_copy_end){CU_MEMORYTYPE_UNIFIED, address})

/* CUDA_MEMCPY3D_BATCH_OP, which headers before 12.8 lack. */
struct sb_batch_3d {
    struct sb_batch_operand {
        uint32_t type;
        uint64_t address_or_array;
        uint64_t layout[3];
    } source, destination;
    size_t width, height, depth;
    uint32_t options[2];
};

/* CUDA_FABRIC_COPY_BATCH_OP, which headers before 13.5 lack. */
struct sb_fabric_copy {
    struct sb_fabric_operand {
        uint32_t type;
        uint64_t address_or_endpoint;
        uint64_t hint_or_offset;
    } source, destination;
    size_t bytes;
    uint32_t flags;
};

enum sb_memory_kind sb_memory_kind_at(CUdeviceptr address);

/* After any call that allocates, pins or maps memory, or loads managed variables. */
void sb_memory_kinds_invalidate(void);

void sb_copy(struct sb_hooked_call *call, struct sb_copy_end to, struct sb_copy_end from,
             size_t bytes, CUstream stream);
void sb_copy_2d(struct sb_hooked_call *call, const CUDA_MEMCPY2D *copy, CUstream stream);
void sb_copy_3d(struct sb_hooked_call *call, const CUDA_MEMCPY3D *copy, CUstream stream);
void sb_copy_3d_peer(struct sb_hooked_call *call, const CUDA_MEMCPY3D_PEER *copy, CUstream stream);

/* The sb_call_flags that a graph's launch gets from a node with this copy. */
uint16_t sb_copy_node_flags(const CUDA_MEMCPY3D *copy);

/* A batch is one operation, with the bytes of all its copies and the ends of the first. */
void sb_copy_batch(struct sb_hooked_call *call, const CUdeviceptr *to, const CUdeviceptr *from,
                   const size_t *sizes, size_t count, CUstream stream);
void sb_copy_3d_batch(struct sb_hooked_call *call, const struct sb_batch_3d *copies, size_t count,
                      CUstream stream);
void sb_copy_fabric_batch(struct sb_hooked_call *call, const struct sb_fabric_copy *copies,
                          size_t count, CUstream stream);

void sb_memset(struct sb_hooked_call *call, CUdeviceptr to, size_t bytes, CUstream stream);
void sb_prefetch(struct sb_hooked_call *call, const CUdeviceptr *addresses, const size_t *sizes,
                 size_t count, CUstream stream);
