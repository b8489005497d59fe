/* The many spellings of a copy or a memset, each brought to the general form. */
#include "../copy.h"
#include "../memory.h"

#define TO_HOST(address) .dstMemoryType = CU_MEMORYTYPE_HOST, .dstHost = (address)
#define TO_DEVICE(address) .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = (address)
#define TO_ANY(address) .dstMemoryType = CU_MEMORYTYPE_UNIFIED, .dstDevice = (address)
#define TO_ARRAY(array, x)                                                                         \
    .dstMemoryType = CU_MEMORYTYPE_ARRAY, .dstArray = (array), .dstXInBytes = (x)
#define FROM_HOST(address) .srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = (address)
#define FROM_DEVICE(address) .srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = (address)
#define FROM_ANY(address) .srcMemoryType = CU_MEMORYTYPE_UNIFIED, .srcDevice = (address)
#define FROM_ARRAY(array, x)                                                                       \
    .srcMemoryType = CU_MEMORYTYPE_ARRAY, .srcArray = (array), .srcXInBytes = (x)
#define LINEAR(bytes, ...)                                                                         \
    (&(CUDA_MEMCPY3D){.WidthInBytes = (bytes), .Height = 1, .Depth = 1, __VA_ARGS__})

/* The fields that the 2D, 3D and peer structs have in common. */
#define PLANE(copy, side)                                                                          \
    .side##MemoryType = (copy)->side##MemoryType, .side##Host = (copy)->side##Host,                \
    .side##Device = (copy)->side##Device, .side##Array = (copy)->side##Array,                      \
    .side##XInBytes = (copy)->side##XInBytes, .side##Y = (copy)->side##Y,                          \
    .side##Pitch = (copy)->side##Pitch

static CUresult copy_2d(const CUDA_MEMCPY2D *copy, CUstream stream, enum sim_wait wait)
{
    if (!copy)
        return CUDA_ERROR_INVALID_VALUE;
    CUDA_MEMCPY3D general = {PLANE(copy, src), PLANE(copy, dst), .WidthInBytes = copy->WidthInBytes,
                             .Height = copy->Height, .Depth = 1};
    return sim_copy(&general, stream, wait);
}

static CUresult copy_3d_peer(const CUDA_MEMCPY3D_PEER *copy, CUstream stream, enum sim_wait wait)
{
    if (!copy)
        return CUDA_ERROR_INVALID_VALUE;
    CUDA_MEMCPY3D general = {PLANE(copy, src),
                             PLANE(copy, dst),
                             .srcZ = copy->srcZ,
                             .dstZ = copy->dstZ,
                             .srcHeight = copy->srcHeight,
                             .dstHeight = copy->dstHeight,
                             .WidthInBytes = copy->WidthInBytes,
                             .Height = copy->Height,
                             .Depth = copy->Depth};
    return sim_copy(&general, stream, wait);
}

#define UNPACK(...) __VA_ARGS__

/* A call and its Async twin. */
#define BOTH_CALLS(name, abi, async_abi, since, parameters, function, argument)                    \
    SIM_DEFAULT_STREAM_CALL(name, abi, since, parameters,                                          \
                            function(argument, NULL, SIM_SYNCHRONOUS));                            \
    SIM_STREAM_CALL(name##Async, async_abi, since, (UNPACK parameters, CUstream stream),           \
                    function(argument, stream, SIM_ASYNCHRONOUS))

BOTH_CALLS(cuMemcpy, , , 4000, (CUdeviceptr to, CUdeviceptr from, size_t bytes), sim_copy,
           LINEAR(bytes, TO_ANY(to), FROM_ANY(from)));
BOTH_CALLS(cuMemcpyPeer, , , 4000,
           (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
            size_t bytes),
           sim_copy, LINEAR(bytes, TO_DEVICE(to), FROM_DEVICE(from)));
BOTH_CALLS(cuMemcpyHtoD, _v2, _v2, 3020, (CUdeviceptr to, const void *from, size_t bytes), sim_copy,
           LINEAR(bytes, TO_DEVICE(to), FROM_HOST(from)));
BOTH_CALLS(cuMemcpyDtoH, _v2, _v2, 3020, (void *to, CUdeviceptr from, size_t bytes), sim_copy,
           LINEAR(bytes, TO_HOST(to), FROM_DEVICE(from)));
BOTH_CALLS(cuMemcpyDtoD, _v2, _v2, 3020, (CUdeviceptr to, CUdeviceptr from, size_t bytes), sim_copy,
           LINEAR(bytes, TO_DEVICE(to), FROM_DEVICE(from)));
BOTH_CALLS(cuMemcpyHtoA, _v2, _v2, 3020, (CUarray to, size_t x, const void *from, size_t bytes),
           sim_copy, LINEAR(bytes, TO_ARRAY(to, x), FROM_HOST(from)));
BOTH_CALLS(cuMemcpyAtoH, _v2, _v2, 3020, (void *to, CUarray from, size_t x, size_t bytes), sim_copy,
           LINEAR(bytes, TO_HOST(to), FROM_ARRAY(from, x)));
BOTH_CALLS(cuMemcpy2D, _v2, _v2, 3020, (const CUDA_MEMCPY2D *copy), copy_2d, copy);
BOTH_CALLS(cuMemcpy3D, _v2, _v2, 3020, (const CUDA_MEMCPY3D *copy), sim_copy, copy);
BOTH_CALLS(cuMemcpy3DPeer, , , 4000, (const CUDA_MEMCPY3D_PEER *copy), copy_3d_peer, copy);
SIM_DEFAULT_STREAM_CALL(cuMemcpy2DUnaligned, _v2, 3020, (const CUDA_MEMCPY2D *copy),
                        copy_2d(copy, NULL, SIM_SYNCHRONOUS));
SIM_DEFAULT_STREAM_CALL(cuMemcpyDtoA, _v2, 3020,
                        (CUarray to, size_t x, CUdeviceptr from, size_t bytes),
                        sim_copy(LINEAR(bytes, TO_ARRAY(to, x), FROM_DEVICE(from)), NULL,
                                 SIM_SYNCHRONOUS));
SIM_DEFAULT_STREAM_CALL(cuMemcpyAtoD, _v2, 3020,
                        (CUdeviceptr to, CUarray from, size_t x, size_t bytes),
                        sim_copy(LINEAR(bytes, TO_DEVICE(to), FROM_ARRAY(from, x)), NULL,
                                 SIM_SYNCHRONOUS));
SIM_DEFAULT_STREAM_CALL(cuMemcpyAtoA, _v2, 3020,
                        (CUarray to, size_t to_x, CUarray from, size_t from_x, size_t bytes),
                        sim_copy(LINEAR(bytes, TO_ARRAY(to, to_x), FROM_ARRAY(from, from_x)), NULL,
                                 SIM_SYNCHRONOUS));

#define FILL(pitch, rows)                                                                          \
    (&(CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, columns, rows})
#define MEMSET_CALLS(bits, type)                                                                   \
    BOTH_CALLS(cuMemsetD##bits, _v2, , 3020, (CUdeviceptr to, type value, size_t columns),         \
               sim_memset, FILL(0, 1));                                                            \
    BOTH_CALLS(cuMemsetD2D##bits, _v2, , 3020,                                                     \
               (CUdeviceptr to, size_t pitch, type value, size_t columns, size_t rows),            \
               sim_memset, FILL(pitch, rows))
MEMSET_CALLS(8, unsigned char);
MEMSET_CALLS(16, unsigned short);
MEMSET_CALLS(32, unsigned);

#if CUDA_VERSION >= 12080
static CUresult copy_batch(const CUdeviceptr *to, const CUdeviceptr *from, const size_t *bytes,
                           size_t count, CUstream stream)
{
    if (!to || !from || !bytes || !count)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count; i++)
        SIM_TRY(
            sim_copy(LINEAR(bytes[i], TO_ANY(to[i]), FROM_ANY(from[i])), stream, SIM_ASYNCHRONOUS));
    return CUDA_SUCCESS;
}

static CUarray array_of(const CUmemcpy3DOperand *end)
{
    bool is_array = end->type == CU_MEMCPY_OPERAND_TYPE_ARRAY;
    return is_array && sim_is(end->op.array.array, SIM_ARRAY) ? end->op.array.array : NULL;
}

#define SET_END(copy, side, end, element_bytes)                                                    \
    do {                                                                                           \
        if ((end).type == CU_MEMCPY_OPERAND_TYPE_ARRAY) {                                          \
            (copy).side##MemoryType = CU_MEMORYTYPE_ARRAY;                                         \
            (copy).side##Array = (end).op.array.array;                                             \
            (copy).side##XInBytes = (end).op.array.offset.x * (element_bytes);                     \
            (copy).side##Y = (end).op.array.offset.y;                                              \
            (copy).side##Z = (end).op.array.offset.z;                                              \
        } else {                                                                                   \
            (copy).side##MemoryType = CU_MEMORYTYPE_UNIFIED;                                       \
            (copy).side##Device = (end).op.ptr.ptr;                                                \
            (copy).side##Pitch = (end).op.ptr.rowLength * (element_bytes);                         \
            (copy).side##Height = (end).op.ptr.layerHeight;                                        \
        }                                                                                          \
    } while (0)

static CUresult copy_3d_batch(const CUDA_MEMCPY3D_BATCH_OP *each, size_t count, CUstream stream)
{
    if (!each || !count)
        return CUDA_ERROR_INVALID_VALUE;
    for (; count--; each++) {
        CUarray array = array_of(&each->src) ? array_of(&each->src) : array_of(&each->dst);
        size_t element_bytes = array ? array->element_bytes : 1;
        CUDA_MEMCPY3D copy = {.WidthInBytes = each->extent.width * element_bytes,
                              .Height = each->extent.height,
                              .Depth = each->extent.depth};
        SET_END(copy, src, each->src, element_bytes);
        SET_END(copy, dst, each->dst, element_bytes);
        SIM_TRY(sim_copy(&copy, stream, SIM_ASYNCHRONOUS));
    }
    return CUDA_SUCCESS;
}

#define BATCH_PARAMETERS                                                                           \
    CUdeviceptr *to, CUdeviceptr *from, size_t *bytes, size_t count,                               \
        CUmemcpyAttributes *attributes, size_t *attribute_starts, size_t attribute_count

SIM_STREAM_CALL(cuMemcpyBatchAsync, , 12080, (BATCH_PARAMETERS, size_t *failed, CUstream stream),
                copy_batch(to, from, bytes, count, stream));
SIM_STREAM_CALL(cuMemcpyBatchAsync, _v2, 13000, (BATCH_PARAMETERS, CUstream stream),
                copy_batch(to, from, bytes, count, stream));
SIM_STREAM_CALL(cuMemcpy3DBatchAsync, , 12080,
                (size_t count, CUDA_MEMCPY3D_BATCH_OP *each, size_t *failed,
                 unsigned long long flags, CUstream stream),
                copy_3d_batch(each, count, stream));
SIM_STREAM_CALL(cuMemcpy3DBatchAsync, _v2, 13000,
                (size_t count, CUDA_MEMCPY3D_BATCH_OP *each, unsigned long long flags,
                 CUstream stream),
                copy_3d_batch(each, count, stream));
SIM_STREAM_CALL(cuMemcpyWithAttributesAsync, , 13020,
                (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUmemcpyAttributes *attributes,
                 CUstream stream),
                copy_batch(&to, &from, &bytes, 1, stream));
SIM_STREAM_CALL(cuMemcpy3DWithAttributesAsync, , 13020,
                (CUDA_MEMCPY3D_BATCH_OP * copy, unsigned long long flags, CUstream stream),
                copy_3d_batch(copy, 1, stream));
#endif
