/* Calls that change nothing that the simulator models. */
#include "../stream.h"

#define ACCEPT(name, abi, since, parameters) SIM_CALL(name, abi, since, parameters, CUDA_SUCCESS)
#define ACCEPT_IN_STREAM(name, since, parameters)                                                  \
    SIM_STREAM_CALL(name, , since, parameters, sim_stream_enqueue_nothing(stream))

ACCEPT(cuProfilerStart, , 4000, (void));
ACCEPT(cuProfilerStop, , 4000, (void));
ACCEPT(cuCtxEnablePeerAccess, , 4000, (CUcontext peer, unsigned flags));
ACCEPT(cuCtxDisablePeerAccess, , 4000, (CUcontext peer));
ACCEPT(cuCtxSetCacheConfig, , 3020, (CUfunc_cache preference));
ACCEPT(cuCtxSetSharedMemConfig, , 4020, (CUsharedconfig preference));
ACCEPT(cuCtxResetPersistingL2Cache, , 11000, (void));
ACCEPT(cuDeviceGraphMemTrim, , 11040, (CUdevice device));
ACCEPT(cuDeviceSetMemPool, , 11020, (CUdevice device, CUmemoryPool pool));
ACCEPT(cuFuncLoad, , 12040, (CUfunction function));
ACCEPT(cuFuncSetAttribute, , 9000, (CUfunction function, CUfunction_attribute name, int value));
ACCEPT(cuFuncSetCacheConfig, , 3000, (CUfunction function, CUfunc_cache preference));
ACCEPT(cuFuncSetSharedSize, , 2000, (CUfunction function, unsigned bytes));
ACCEPT(cuKernelSetAttribute, , 12000,
       (CUfunction_attribute name, int value, CUkernel kernel, CUdevice device));
ACCEPT(cuKernelSetCacheConfig, , 12000, (CUkernel kernel, CUfunc_cache cache, CUdevice device));
ACCEPT(cuFuncSetSharedMemConfig, , 4020, (CUfunction function, CUsharedconfig preference));
ACCEPT(cuParamSetSize, , 2000, (CUfunction function, unsigned bytes));
ACCEPT(cuMemAdvise, , 8000, (CUdeviceptr base, size_t bytes, CUmem_advise advice, CUdevice device));
ACCEPT(cuMemAdvise, _v2, 12020,
       (CUdeviceptr base, size_t bytes, CUmem_advise advice, CUmemLocation location));
ACCEPT(cuMemPoolTrimTo, , 11020, (CUmemoryPool pool, size_t kept_bytes));
ACCEPT(cuMemPoolSetAttribute, , 11020, (CUmemoryPool pool, CUmemPool_attribute name, void *value));
ACCEPT(cuMemPoolSetAccess, , 11020, (CUmemoryPool pool, const CUmemAccessDesc *each, size_t count));
ACCEPT(cuPointerSetAttribute, , 6000,
       (const void *value, CUpointer_attribute name, CUdeviceptr address));
ACCEPT(cuFlushGPUDirectRDMAWrites, , 11030,
       (CUflushGPUDirectRDMAWritesTarget target, CUflushGPUDirectRDMAWritesScope scope));

/* These belong to features that the simulated device does not have. */
#define REFUSE(name, abi, since, parameters)                                                       \
    SIM_CALL(name, abi, since, parameters, CUDA_ERROR_NOT_SUPPORTED)
REFUSE(cuGraphicsUnregisterResource, , 3000, (CUgraphicsResource resource));
REFUSE(cuTexObjectCreate, , 5000,
       (CUtexObject * out, const CUDA_RESOURCE_DESC *resource, const CUDA_TEXTURE_DESC *sampling,
        const CUDA_RESOURCE_VIEW_DESC *view));
REFUSE(cuTexObjectDestroy, , 5000, (CUtexObject texture));
REFUSE(cuSurfObjectCreate, , 5000, (CUsurfObject * out, const CUDA_RESOURCE_DESC *resource));
REFUSE(cuSurfObjectDestroy, , 5000, (CUsurfObject surface));
REFUSE(cuIpcGetMemHandle, , 4010, (CUipcMemHandle * out, CUdeviceptr base));
REFUSE(cuIpcOpenMemHandle, , 4010, (CUdeviceptr * out, CUipcMemHandle handle, unsigned flags));
REFUSE(cuIpcOpenMemHandle, _v2, 11000, (CUdeviceptr * out, CUipcMemHandle handle, unsigned flags));
REFUSE(cuIpcCloseMemHandle, , 4010, (CUdeviceptr base));
REFUSE(cuImportExternalMemory, , 10000,
       (CUexternalMemory * out, const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *source));
REFUSE(cuDestroyExternalMemory, , 10000, (CUexternalMemory memory));
REFUSE(cuMemImportFromShareableHandle, , 10020,
       (CUmemGenericAllocationHandle * out, void *handle, CUmemAllocationHandleType type));
REFUSE(cuMulticastBindMem, , 12010,
       (CUmemGenericAllocationHandle group, size_t group_offset,
        CUmemGenericAllocationHandle memory, size_t offset, size_t bytes,
        unsigned long long flags));
REFUSE(cuMulticastBindAddr, , 12010,
       (CUmemGenericAllocationHandle group, size_t group_offset, CUdeviceptr base, size_t bytes,
        unsigned long long flags));
REFUSE(cuMulticastUnbind, , 12010,
       (CUmemGenericAllocationHandle group, CUdevice device, size_t offset, size_t bytes));
REFUSE(cuMulticastBindMem, _v2, 13010,
       (CUmemGenericAllocationHandle group, CUdevice device, size_t group_offset,
        CUmemGenericAllocationHandle memory, size_t offset, size_t bytes,
        unsigned long long flags));
REFUSE(cuMulticastBindAddr, _v2, 13010,
       (CUmemGenericAllocationHandle group, CUdevice device, size_t group_offset, CUdeviceptr base,
        size_t bytes, unsigned long long flags));
REFUSE(cuLogicalEndpointBindMem, , 13030,
       (cuuint32_t endpoint, CUdevice device, cuuint64_t endpoint_offset,
        CUmemGenericAllocationHandle memory, cuuint64_t offset, cuuint64_t bytes,
        unsigned long long flags));
REFUSE(cuLogicalEndpointBindAddr, , 13030,
       (cuuint32_t endpoint, CUdevice device, cuuint64_t endpoint_offset, void *base,
        cuuint64_t bytes, unsigned long long flags));
REFUSE(cuLogicalEndpointUnbind, , 13030,
       (cuuint32_t endpoint, CUdevice device, cuuint64_t offset, cuuint64_t bytes));
REFUSE(cuLogicalEndpointDestroy, , 13030, (cuuint32_t endpoint));
REFUSE(cuModuleEnumerateFunctions, , 12040, (CUfunction * out, unsigned count, CUmodule module));
REFUSE(cuLibraryGetUnifiedFunction, , 12000, (void **out, CUlibrary library, const char *name));

ACCEPT_IN_STREAM(cuMemMapArrayAsync, 11010,
                 (CUarrayMapInfo * each, unsigned count, CUstream stream));
ACCEPT_IN_STREAM(cuGraphicsMapResources, 3000,
                 (unsigned count, CUgraphicsResource *each, CUstream stream));
ACCEPT_IN_STREAM(cuGraphicsUnmapResources, 3000,
                 (unsigned count, CUgraphicsResource *each, CUstream stream));

/* Older headers lack these two. */
struct CUDA_FABRIC_COPY_BATCH_OP_st;
struct CUstreamCigCaptureParams_st;

ACCEPT_IN_STREAM(cuFabricCpyBatchAsync, 13050,
                 (size_t count, struct CUDA_FABRIC_COPY_BATCH_OP_st *each, unsigned long long flags,
                  CUstream stream));
ACCEPT_IN_STREAM(cuStreamBeginCaptureToCig, 13010,
                 (CUstream stream, struct CUstreamCigCaptureParams_st *options));
ACCEPT_IN_STREAM(cuStreamEndCaptureToCig, 13010, (CUstream stream));
#if CUDA_VERSION >= 13030
ACCEPT_IN_STREAM(cuStreamBeginRecaptureToGraph, 13030,
                 (CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
                  CUgraphRecaptureCallback callback, void *data));
#endif

#if CUDA_VERSION >= 12040
ACCEPT(cuDeviceGetDevResource, , 12040,
       (CUdevice device, CUdevResource *resource, CUdevResourceType type));
ACCEPT(cuDevSmResourceSplitByCount, , 12040,
       (CUdevResource * groups, unsigned *count, const CUdevResource *whole, CUdevResource *rest,
        unsigned flags, unsigned least));
ACCEPT(cuDevResourceGenerateDesc, , 12040,
       (CUdevResourceDesc * description, CUdevResource *each, unsigned count));
#endif
#if CUDA_VERSION >= 12080
ACCEPT_IN_STREAM(cuMemBatchDecompressAsync, 12060,
                 (CUmemDecompressParams * each, size_t count, unsigned flags, size_t *failed,
                  CUstream stream));
#endif

/* One of the ABIs with 32-bit sizes, which the shim passes through. */
REFUSE(cuMemcpyDtoH, , 2000, (void *to, CUdeviceptr_v1 from, unsigned bytes));
