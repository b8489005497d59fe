/* Allocations. Device memory is host memory, so a device pointer can be followed. */
#pragma once

#include "context.h"

#define SIM_DEVICE_BYTES ((size_t)80 << 30)

enum sim_memory_kind {
    SIM_MEMORY_PAGEABLE,
    SIM_MEMORY_PINNED,
    SIM_MEMORY_REGISTERED,
    SIM_MEMORY_MANAGED,
    SIM_MEMORY_DEVICE,
    SIM_MEMORY_POOLED,
    SIM_MEMORY_MAPPED, /* by cuMemMap */
};

struct sim_allocation {
    char *base;
    size_t bytes;
    enum sim_memory_kind kind;
    CUcontext context;
    uint64_t id;
};

static inline bool sim_memory_is_on_device(enum sim_memory_kind kind)
{
    return kind >= SIM_MEMORY_DEVICE;
}

/* NULL for pageable memory. Valid until the lock is let go or the set of allocations changes. */
const struct sim_allocation *sim_memory_find(const void *address);
CUresult sim_memory_allocate(CUdeviceptr *out, size_t bytes, enum sim_memory_kind kind);
/* Waits for the whole device first, as cuMemFree does. */
CUresult sim_memory_free(CUdeviceptr address);
void sim_memory_free_all(CUcontext context);
size_t sim_memory_used_bytes(CUdevice device);

/* For memory that someone else owns. */
CUresult sim_memory_track(void *base, size_t bytes, enum sim_memory_kind kind);
void sim_memory_untrack(const struct sim_allocation *allocation);

/* A CUmipmappedArray is one of these too, and all its levels share the storage. */
struct CUarray_st {
    struct sim_object object;
    CUDA_ARRAY3D_DESCRIPTOR shape;
    size_t element_bytes;
    struct sim_region region;
};
