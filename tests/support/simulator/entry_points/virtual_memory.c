/* Physical allocations that are mapped by hand, and memory pools. */
#include "../memory.h"

#include <sys/mman.h>
#include <unistd.h>

#define GRANULARITY_BYTES (2 << 20)

struct physical_memory {
    struct sim_object object;
    int file;
};

static CUresult reserve(CUdeviceptr *out, void *fixed, size_t bytes)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (fixed ? MAP_FIXED : 0);
    void *base = mmap(fixed, bytes, PROT_NONE, flags, -1, 0);
    return base == MAP_FAILED ? CUDA_ERROR_OUT_OF_MEMORY : SIM_PUT(out, (CUdeviceptr)base);
}

static CUresult create(CUmemGenericAllocationHandle *out, size_t bytes)
{
    if (!out || !bytes || bytes % GRANULARITY_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    int file = memfd_create("simcuda-memory", MFD_CLOEXEC);
    if (file < 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (ftruncate(file, (off_t)bytes)) {
        close(file);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    struct physical_memory *memory = sim_object_new(SIM_PHYSICAL_MEMORY, sizeof *memory);
    memory->file = file;
    return SIM_PUT(out, (CUmemGenericAllocationHandle)memory);
}

static CUresult release(struct physical_memory *memory)
{
    if (!sim_is(memory, SIM_PHYSICAL_MEMORY))
        return CUDA_ERROR_INVALID_VALUE;
    close(memory->file);
    sim_object_free(memory);
    return CUDA_SUCCESS;
}

static CUresult map(void *base, size_t bytes, size_t offset, struct physical_memory *memory)
{
    if (!sim_is(memory, SIM_PHYSICAL_MEMORY) || sim_memory_find(base))
        return CUDA_ERROR_INVALID_VALUE;
    if (mmap(base, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, memory->file,
             (off_t)offset) == MAP_FAILED)
        return CUDA_ERROR_INVALID_VALUE;
    return sim_memory_track(base, bytes, SIM_MEMORY_MAPPED);
}

static CUresult unmap(char *base, size_t bytes)
{
    CUcontext context;
    SIM_TRY(sim_context_use(&context));
    SIM_TRY(sim_context_await(context));
    for (size_t offset = 0; offset < bytes;) {
        const struct sim_allocation *mapping = sim_memory_find(base + offset);
        if (!mapping || mapping->kind != SIM_MEMORY_MAPPED)
            return CUDA_ERROR_INVALID_VALUE;
        offset += mapping->bytes;
        sim_memory_untrack(mapping);
    }
    CUdeviceptr reserved;
    return reserve(&reserved, base, bytes);
}

static CUresult get_default_pool(CUmemoryPool *out, CUdevice device)
{
    static struct sim_object pools[SIM_MAX_DEVICES];
    SIM_TRY(sim_check_device(device));
    return SIM_PUT(out, (CUmemoryPool)&pools[device]);
}

static CUresult destroy_pool(CUmemoryPool pool)
{
    if (!sim_is(pool, SIM_POOL))
        return CUDA_ERROR_INVALID_VALUE;
    sim_object_free(pool);
    return CUDA_SUCCESS;
}

SIM_CALL(cuMemGetAllocationGranularity, , 10020,
         (size_t * out, const CUmemAllocationProp *properties,
          CUmemAllocationGranularity_flags option),
         SIM_PUT(out, GRANULARITY_BYTES));
SIM_CALL(cuMemAddressReserve, , 10020,
         (CUdeviceptr * out, size_t bytes, size_t alignment, CUdeviceptr hint,
          unsigned long long flags),
         reserve(out, NULL, bytes));
SIM_CALL(cuMemAddressFree, , 10020, (CUdeviceptr base, size_t bytes),
         munmap((void *)base, bytes) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS);
SIM_CALL(cuMemCreate, , 10020,
         (CUmemGenericAllocationHandle * out, size_t bytes, const CUmemAllocationProp *properties,
          unsigned long long flags),
         create(out, bytes));
SIM_CALL(cuMemRelease, , 10020, (CUmemGenericAllocationHandle memory), release((void *)memory));
SIM_CALL(cuMemMap, , 10020,
         (CUdeviceptr base, size_t bytes, size_t offset, CUmemGenericAllocationHandle memory,
          unsigned long long flags),
         map((void *)base, bytes, offset, (void *)memory));
SIM_CALL(cuMemUnmap, , 10020, (CUdeviceptr base, size_t bytes), unmap((char *)base, bytes));
SIM_CALL(cuMemSetAccess, , 10020,
         (CUdeviceptr base, size_t bytes, const CUmemAccessDesc *access, size_t count),
         sim_memory_find((void *)base) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
SIM_CALL(cuDeviceGetDefaultMemPool, , 11020, (CUmemoryPool * out, CUdevice device),
         get_default_pool(out, device));
SIM_CALL(cuDeviceGetMemPool, , 11020, (CUmemoryPool * out, CUdevice device),
         get_default_pool(out, device));
SIM_CALL(cuMemPoolCreate, , 11020, (CUmemoryPool * out, const CUmemPoolProps *properties),
         SIM_PUT(out, sim_object_new(SIM_POOL, sizeof(struct sim_object))));
SIM_CALL(cuMemPoolDestroy, , 11020, (CUmemoryPool pool), destroy_pool(pool));
