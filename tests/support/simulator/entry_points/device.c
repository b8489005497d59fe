/* What the devices say about themselves. They have the shape of an H100. */
#include "../context.h"
#include "../memory.h"

#include <stdio.h>

#define MULTIPROCESSORS 132
#define MEMORY_INFO_COST_NS (20 * SIM_US)

static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT32_MAX,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = 65535,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = 65535,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = 49152,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 233472,
    [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = 65536,
    [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = 32,
    [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
    [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1980000,
    [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = MULTIPROCESSORS,
    [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
    [CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT] = 3,
    [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = 1,
    [CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS] = 1,
    [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
    [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = 1,
    [CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH] = 1,
    [CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS] = 1,
    [CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED] = 1,
};

static CUresult answer(CUdevice device, int *out, int value)
{
    SIM_TRY(sim_check_device(device));
    return SIM_PUT(out, value);
}

static CUresult get_attribute(int *out, CUdevice_attribute attribute, CUdevice device)
{
    if (attribute <= 0 || attribute >= CU_DEVICE_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    if (attribute == CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)
        return answer(device, out, sim_settings.concurrent_managed);
    bool is_bus = attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID;
    return answer(device, out, is_bus ? device + 1 : attributes[attribute]);
}

static CUresult get_text(char *out, int bytes, CUdevice device, const char *format)
{
    SIM_TRY(sim_check_device(device));
    if (!out || bytes <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    snprintf(out, (size_t)bytes, format, device + 1);
    return CUDA_SUCCESS;
}

static CUresult get_uuid(CUuuid *out, CUdevice device)
{
    SIM_TRY(sim_check_device(device));
    CUuuid uuid = {"simcuda"};
    uuid.bytes[7] = (char)device;
    for (int i = 0; i < 8; i++)
        uuid.bytes[15 - i] = (char)(sim_settings.uuid_seed >> 8 * i);
    return SIM_PUT(out, uuid);
}

static CUresult get_total_memory(size_t *out, CUdevice device)
{
    SIM_TRY(sim_check_device(device));
    return SIM_PUT(out, SIM_DEVICE_BYTES);
}

static CUresult get_memory_info(size_t *free_bytes, size_t *total_bytes)
{
    CUcontext context;
    SIM_TRY(sim_context_use(&context));
    sim_charge(MEMORY_INFO_COST_NS);
    if (free_bytes)
        *free_bytes = SIM_DEVICE_BYTES - sim_memory_used_bytes(context->device);
    if (total_bytes)
        *total_bytes = SIM_DEVICE_BYTES;
    return CUDA_SUCCESS;
}

static CUresult get_capability(int *major, int *minor, CUdevice device)
{
    SIM_TRY(get_attribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    return get_attribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

static CUresult get_properties(CUdevprop *out, CUdevice device)
{
    SIM_TRY(sim_check_device(device));
    CUdevprop properties = {
        .maxThreadsPerBlock = attributes[CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK],
        .sharedMemPerBlock = attributes[CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK],
        .SIMDWidth = attributes[CU_DEVICE_ATTRIBUTE_WARP_SIZE],
        .regsPerBlock = attributes[CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK],
        .clockRate = attributes[CU_DEVICE_ATTRIBUTE_CLOCK_RATE],
    };
    for (int axis = 0; axis < 3; axis++) {
        properties.maxThreadsDim[axis] = attributes[CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis];
        properties.maxGridSize[axis] = attributes[CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis];
    }
    return SIM_PUT(out, properties);
}

static CUresult suggest_geometry(int *blocks, int *threads, int thread_limit)
{
    SIM_TRY(SIM_PUT(threads, thread_limit > 0 && thread_limit < 1024 ? thread_limit : 1024));
    return SIM_PUT(blocks, 2 * MULTIPROCESSORS);
}

static CUresult count_resident_blocks(int *out, int threads)
{
    if (threads <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    return SIM_PUT(out, threads < 64 ? 32 : 2048 / threads);
}

SIM_CALL(cuDeviceGetCount, , 2000, (int *out), SIM_PUT(out, sim_settings.devices));
SIM_CALL(cuDeviceGet, , 2000, (CUdevice * out, int ordinal), answer(ordinal, out, ordinal));
SIM_CALL(cuDeviceGetAttribute, , 2000, (int *out, CUdevice_attribute attribute, CUdevice device),
         get_attribute(out, attribute, device));
SIM_CALL(cuDeviceGetName, , 2000, (char *out, int bytes, CUdevice device),
         get_text(out, bytes, device, "Simulated GPU"));
SIM_CALL(cuDeviceGetPCIBusId, , 4010, (char *out, int bytes, CUdevice device),
         get_text(out, bytes, device, "0000:%02X:00.0"));
SIM_CALL(cuDeviceGetUuid, , 9020, (CUuuid * out, CUdevice device), get_uuid(out, device));
SIM_CALL(cuDeviceGetUuid, _v2, 11040, (CUuuid * out, CUdevice device), get_uuid(out, device));
SIM_CALL(cuDeviceTotalMem, _v2, 3020, (size_t * out, CUdevice device),
         get_total_memory(out, device));
SIM_CALL(cuDeviceComputeCapability, , 2000, (int *major, int *minor, CUdevice device),
         get_capability(major, minor, device));
SIM_CALL(cuDeviceCanAccessPeer, , 4000, (int *out, CUdevice device, CUdevice peer),
         answer(peer, out, device != peer));
SIM_CALL(cuMemGetInfo, _v2, 3020, (size_t * free_bytes, size_t *total_bytes),
         get_memory_info(free_bytes, total_bytes));
SIM_CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, , 6050,
         (int *out, CUfunction function, int threads, size_t shared_bytes),
         count_resident_blocks(out, threads));
SIM_CALL(cuOccupancyMaxPotentialBlockSize, , 6050,
         (int *blocks, int *threads, CUfunction function, CUoccupancyB2DSize shared_for_block,
          size_t shared_bytes, int thread_limit),
         suggest_geometry(blocks, threads, thread_limit));
SIM_CALL(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, , 7000,
         (int *out, CUfunction function, int threads, size_t shared_bytes, unsigned flags),
         count_resident_blocks(out, threads));
SIM_CALL(cuOccupancyMaxPotentialBlockSizeWithFlags, , 7000,
         (int *blocks, int *threads, CUfunction function, CUoccupancyB2DSize shared_for_block,
          size_t shared_bytes, int thread_limit, unsigned flags),
         suggest_geometry(blocks, threads, thread_limit));
SIM_CALL(cuOccupancyAvailableDynamicSMemPerBlock, , 10020,
         (size_t * out, CUfunction function, int blocks, int threads),
         SIM_PUT(out, (size_t)attributes[CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK]));
SIM_CALL(cuOccupancyMaxPotentialClusterSize, , 11070,
         (int *out, CUfunction function, const CUlaunchConfig *config), SIM_PUT(out, 1));
SIM_CALL(cuOccupancyMaxActiveClusters, , 11070,
         (int *out, CUfunction function, const CUlaunchConfig *config),
         SIM_PUT(out, MULTIPROCESSORS));
SIM_CALL(cuDeviceGetProperties, , 2000, (CUdevprop * out, CUdevice device),
         get_properties(out, device));
