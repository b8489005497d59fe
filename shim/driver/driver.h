/* The driver, and the calls that the shim makes to it for itself. */
#pragma once

#include "core/base.h"

#include <cuda.h>

/* Our name, the driver's export, and the parameters. The export pins the ABI. Green contexts are
 * newer than the oldest headers that we build with, so their handles are plain pointers here. */
#define SB_DRIVER_CALLS(CALL)                                                                      \
    CALL(context_current, "cuCtxGetCurrent", CUcontext *)                                          \
    CALL(context_push, "cuCtxPushCurrent_v2", CUcontext)                                           \
    CALL(context_pop, "cuCtxPopCurrent_v2", CUcontext *)                                           \
    CALL(context_device, "cuCtxGetDevice", CUdevice *)                                             \
    CALL(context_flags, "cuCtxGetFlags", unsigned *)                                               \
    CALL(context_from_green, "cuCtxFromGreenCtx", CUcontext *, void *)                             \
    CALL(primary_retain, "cuDevicePrimaryCtxRetain", CUcontext *, CUdevice)                        \
    CALL(primary_release, "cuDevicePrimaryCtxRelease_v2", CUdevice)                                \
    CALL(primary_state, "cuDevicePrimaryCtxGetState", CUdevice, unsigned *, int *)                 \
    CALL(device_name, "cuDeviceGetName", char *, int, CUdevice)                                    \
    CALL(device_uuid, "cuDeviceGetUuid_v2", CUuuid *, CUdevice)                                    \
    CALL(device_attribute, "cuDeviceGetAttribute", int *, CUdevice_attribute, CUdevice)            \
    CALL(stream_capturing, "cuStreamIsCapturing", CUstream, CUstreamCaptureStatus *)               \
    CALL(capture_nodes, "cuStreamGetCaptureInfo_v2", CUstream, CUstreamCaptureStatus *,            \
         cuuint64_t *, CUgraph *, const CUgraphNode **, size_t *)                                  \
    CALL(capture_edges, "cuStreamGetCaptureInfo_v3", CUstream, CUstreamCaptureStatus *,            \
         cuuint64_t *, CUgraph *, const CUgraphNode **, const void **, size_t *)                   \
    CALL(stream_id, "cuStreamGetId", CUstream, unsigned long long *)                               \
    CALL(stream_flags, "cuStreamGetFlags", CUstream, unsigned *)                                   \
    CALL(stream_context, "cuStreamGetCtx", CUstream, CUcontext *)                                  \
    CALL(stream_contexts, "cuStreamGetCtx_v2", CUstream, CUcontext *, void **)                     \
    CALL(stream_create, "cuStreamCreate", CUstream *, unsigned)                                    \
    CALL(stream_destroy, "cuStreamDestroy_v2", CUstream)                                           \
    CALL(stream_wait, "cuStreamWaitEvent", CUstream, CUevent, unsigned)                            \
    CALL(host_function, "cuLaunchHostFunc", CUstream, CUhostFn, void *)                            \
    CALL(event_create, "cuEventCreate", CUevent *, unsigned)                                       \
    CALL(event_record, "cuEventRecord", CUevent, CUstream)                                         \
    CALL(event_query, "cuEventQuery", CUevent)                                                     \
    CALL(exchange_capture_mode, "cuThreadExchangeStreamCaptureMode", CUstreamCaptureMode *)        \
    CALL(loading_mode, "cuModuleGetLoadingMode", CUmoduleLoadingMode *)                            \
    CALL(function_name, "cuFuncGetName", const char **, CUfunction)                                \
    CALL(kernel_name, "cuKernelGetName", const char **, CUkernel)                                  \
    CALL(function_parameter, "cuFuncGetParamInfo", CUfunction, size_t, size_t *, size_t *)         \
    CALL(kernel_parameter, "cuKernelGetParamInfo", CUkernel, size_t, size_t *, size_t *)           \
    CALL(pointer_attributes, "cuPointerGetAttributes", unsigned, CUpointer_attribute *, void **,   \
         CUdeviceptr)                                                                              \
    CALL(graph_nodes, "cuGraphGetNodes", CUgraph, CUgraphNode *, size_t *)                         \
    CALL(node_type, "cuGraphNodeGetType", CUgraphNode, CUgraphNodeType *)                          \
    CALL(node_kernel, "cuGraphKernelNodeGetParams_v2", CUgraphNode, CUDA_KERNEL_NODE_PARAMS_v2 *)  \
    CALL(node_copy, "cuGraphMemcpyNodeGetParams", CUgraphNode, CUDA_MEMCPY3D *)                    \
    CALL(node_child, "cuGraphChildGraphNodeGetGraph", CUgraphNode, CUgraph *)                      \
    CALL(node_recorded_event, "cuGraphEventRecordNodeGetEvent", CUgraphNode, CUevent *)            \
    CALL(error_name, "cuGetErrorName", CUresult, const char **)

struct sb_driver {
#define SB_DRIVER_FIELD(field, symbol, ...) CUresult (*_Atomic field)(__VA_ARGS__);
    SB_DRIVER_CALLS(SB_DRIVER_FIELD)
};

extern struct sb_driver sb_driver;

/* Calls the driver, or fails if it is too old to have the function. */
#define SB_DRIVER(field, ...)                                                                      \
    (SB_LIKELY(sb_driver.field) ? sb_driver.field(__VA_ARGS__) : CUDA_ERROR_NOT_SUPPORTED)

/* Takes the name under which the program has loaded the driver. One thread calls it at a time. */
void sb_driver_was_loaded(const char *path);

/* Returns the driver's handle, or NULL if the program has not loaded it. The first success fills in
 * sb_driver, and holds the driver in memory. Takes no lock, because the caller may hold the
 * loader's: threads that race store the same values. */
void *sb_driver_attach(void);
