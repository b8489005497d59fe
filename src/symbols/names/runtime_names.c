#include "symbols/names/runtime_names.h"

#include "support/memory.h"
#include "support/text.h"
#include "symbols/names/cxx_name.h"
#include "symbols/names/demangle.h"

#include <stdlib.h>

/* What follows "cuda" in the exports of libcudart and the inline functions of cuda_runtime.h. A
 * pattern would take a user's cudaMemcpyWrapper for one of them. */
static const char *const runtime_calls[] = {
    "ArrayGetInfo ArrayGetMemoryRequirements ArrayGetPlane ArrayGetSparseProperties BindTexture",
    "BindTexture2D BindTextureToArray ChooseDevice ConfigureCall CreateChannelDesc",
    "CreateSurfaceObject CreateTextureObject CtxResetPersistingL2Cache DestroyExternalMemory",
    "DestroyExternalSemaphore DestroySurfaceObject DestroyTextureObject DeviceCanAccessPeer",
    "DeviceDisablePeerAccess DeviceEnablePeerAccess DeviceFlushGPUDirectRDMAWrites",
    "DeviceGetAttribute DeviceGetByPCIBusId DeviceGetCacheConfig DeviceGetDefaultMemPool",
    "DeviceGetGraphMemAttribute DeviceGetHostAtomicCapabilities DeviceGetLimit DeviceGetMemPool",
    "DeviceGetNvSciSyncAttributes DeviceGetP2PAtomicCapabilities DeviceGetP2PAttribute",
    "DeviceGetPCIBusId DeviceGetSharedMemConfig DeviceGetStreamPriorityRange",
    "DeviceGetTexture1DLinearMaxWidth DeviceGraphMemTrim DeviceRegisterAsyncNotification",
    "DeviceReset DeviceSetCacheConfig DeviceSetGraphMemAttribute DeviceSetLimit DeviceSetMemPool",
    "DeviceSetSharedMemConfig DeviceSynchronize DeviceUnregisterAsyncNotification",
    "DriverGetVersion EGLStreamConsumerAcquireFrame EGLStreamConsumerConnect",
    "EGLStreamConsumerConnectWithFlags EGLStreamConsumerDisconnect EGLStreamConsumerReleaseFrame",
    "EGLStreamProducerConnect EGLStreamProducerDisconnect EGLStreamProducerPresentFrame",
    "EGLStreamProducerReturnFrame EventCreate EventCreateFromEGLSync EventCreateWithFlags",
    "EventDestroy EventElapsedTime EventQuery EventRecord EventRecordWithFlags EventSynchronize",
    "ExternalMemoryGetMappedBuffer ExternalMemoryGetMappedMipmappedArray Free FreeArray FreeAsync",
    "FreeHost FreeMipmappedArray FuncGetAttributes FuncGetName FuncGetParamInfo FuncSetAttribute",
    "FuncSetCacheConfig FuncSetSharedMemConfig GLGetDevices GLMapBufferObject",
    "GLMapBufferObjectAsync GLRegisterBufferObject GLSetBufferObjectMapFlags GLSetGLDevice",
    "GLUnmapBufferObject GLUnmapBufferObjectAsync GLUnregisterBufferObject GetChannelDesc",
    "GetDevice GetDeviceCount GetDeviceFlags GetDeviceProperties GetDriverEntryPoint",
    "GetDriverEntryPointByVersion GetErrorName GetErrorString GetExportTable GetFuncBySymbol",
    "GetKernel GetLastError GetMipmappedArrayLevel GetSurfaceObjectResourceDesc GetSymbolAddress",
    "GetSymbolSize GetTextureObjectResourceDesc GetTextureObjectResourceViewDesc",
    "GetTextureObjectTextureDesc GraphAddChildGraphNode GraphAddDependencies GraphAddEmptyNode",
    "GraphAddEventRecordNode GraphAddEventWaitNode GraphAddExternalSemaphoresSignalNode",
    "GraphAddExternalSemaphoresWaitNode GraphAddHostNode GraphAddKernelNode GraphAddMemAllocNode",
    "GraphAddMemFreeNode GraphAddMemcpyNode GraphAddMemcpyNode1D GraphAddMemcpyNodeFromSymbol",
    "GraphAddMemcpyNodeToSymbol GraphAddMemsetNode GraphAddNode GraphChildGraphNodeGetGraph",
    "GraphClone GraphConditionalHandleCreate GraphCreate GraphDebugDotPrint GraphDestroy",
    "GraphDestroyNode GraphEventRecordNodeGetEvent GraphEventRecordNodeSetEvent",
    "GraphEventWaitNodeGetEvent GraphEventWaitNodeSetEvent GraphExecChildGraphNodeSetParams",
    "GraphExecDestroy GraphExecEventRecordNodeSetEvent GraphExecEventWaitNodeSetEvent",
    "GraphExecExternalSemaphoresSignalNodeSetParams GraphExecExternalSemaphoresWaitNodeSetParams",
    "GraphExecGetFlags GraphExecHostNodeSetParams GraphExecKernelNodeSetParams",
    "GraphExecMemcpyNodeSetParams GraphExecMemcpyNodeSetParams1D",
    "GraphExecMemcpyNodeSetParamsFromSymbol GraphExecMemcpyNodeSetParamsToSymbol",
    "GraphExecMemsetNodeSetParams GraphExecNodeSetParams GraphExecUpdate",
    "GraphExternalSemaphoresSignalNodeGetParams GraphExternalSemaphoresSignalNodeSetParams",
    "GraphExternalSemaphoresWaitNodeGetParams GraphExternalSemaphoresWaitNodeSetParams",
    "GraphGetEdges GraphGetNodes GraphGetRootNodes GraphHostNodeGetParams GraphHostNodeSetParams",
    "GraphInstantiate GraphInstantiateWithFlags GraphInstantiateWithParams",
    "GraphKernelNodeCopyAttributes GraphKernelNodeGetAttribute GraphKernelNodeGetParams",
    "GraphKernelNodeSetAttribute GraphKernelNodeSetParams GraphLaunch GraphMemAllocNodeGetParams",
    "GraphMemFreeNodeGetParams GraphMemcpyNodeGetParams GraphMemcpyNodeSetParams",
    "GraphMemcpyNodeSetParams1D GraphMemcpyNodeSetParamsFromSymbol",
    "GraphMemcpyNodeSetParamsToSymbol GraphMemsetNodeGetParams GraphMemsetNodeSetParams",
    "GraphNodeFindInClone GraphNodeGetDependencies GraphNodeGetDependentNodes GraphNodeGetEnabled",
    "GraphNodeGetType GraphNodeSetEnabled GraphNodeSetParams GraphReleaseUserObject",
    "GraphRemoveDependencies GraphRetainUserObject GraphUpload GraphicsEGLRegisterImage",
    "GraphicsGLRegisterBuffer GraphicsGLRegisterImage GraphicsMapResources",
    "GraphicsResourceGetMappedEglFrame GraphicsResourceGetMappedMipmappedArray",
    "GraphicsResourceGetMappedPointer GraphicsResourceSetMapFlags",
    "GraphicsSubResourceGetMappedArray GraphicsUnmapResources GraphicsUnregisterResource",
    "GraphicsVDPAURegisterOutputSurface GraphicsVDPAURegisterVideoSurface HostAlloc",
    "HostGetDevicePointer HostGetFlags HostRegister HostUnregister ImportExternalMemory",
    "ImportExternalSemaphore InitDevice IpcCloseMemHandle IpcGetEventHandle IpcGetMemHandle",
    "IpcOpenEventHandle IpcOpenMemHandle KernelSetAttributeForDevice Launch",
    "LaunchCooperativeKernel LaunchCooperativeKernelMultiDevice LaunchHostFunc LaunchKernel",
    "LaunchKernelEx LaunchKernelExC LibraryEnumerateKernels LibraryGetGlobal LibraryGetKernel",
    "LibraryGetKernelCount LibraryGetManaged LibraryGetUnifiedFunction LibraryLoadData",
    "LibraryLoadFromFile LibraryUnload LogsCurrent LogsDumpToFile LogsDumpToMemory",
    "LogsRegisterCallback LogsUnregisterCallback Malloc Malloc3D Malloc3DArray MallocArray",
    "MallocAsync MallocFromPoolAsync MallocHost MallocManaged MallocMipmappedArray MallocPitch",
    "MemAdvise MemDiscardAndPrefetchBatchAsync MemDiscardBatchAsync MemGetDefaultMemPool",
    "MemGetInfo MemGetMemPool MemPoolCreate MemPoolDestroy MemPoolExportPointer",
    "MemPoolExportToShareableHandle MemPoolGetAccess MemPoolGetAttribute",
    "MemPoolImportFromShareableHandle MemPoolImportPointer MemPoolSetAccess MemPoolSetAttribute",
    "MemPoolTrimTo MemPrefetchAsync MemPrefetchBatchAsync MemRangeGetAttribute",
    "MemRangeGetAttributes MemSetMemPool Memcpy Memcpy2D Memcpy2DArrayToArray Memcpy2DAsync",
    "Memcpy2DFromArray Memcpy2DFromArrayAsync Memcpy2DToArray Memcpy2DToArrayAsync Memcpy3D",
    "Memcpy3DAsync Memcpy3DBatchAsync Memcpy3DPeer Memcpy3DPeerAsync MemcpyArrayToArray",
    "MemcpyAsync MemcpyBatchAsync MemcpyFromArray MemcpyFromArrayAsync MemcpyFromSymbol",
    "MemcpyFromSymbolAsync MemcpyPeer MemcpyPeerAsync MemcpyToArray MemcpyToArrayAsync",
    "MemcpyToSymbol MemcpyToSymbolAsync Memset Memset2D Memset2DAsync Memset3D Memset3DAsync",
    "MemsetAsync MipmappedArrayGetMemoryRequirements MipmappedArrayGetSparseProperties",
    "OccupancyAvailableDynamicSMemPerBlock OccupancyMaxActiveBlocksPerMultiprocessor",
    "OccupancyMaxActiveBlocksPerMultiprocessorWithFlags OccupancyMaxActiveClusters",
    "OccupancyMaxPotentialBlockSize OccupancyMaxPotentialBlockSizeVariableSMem",
    "OccupancyMaxPotentialBlockSizeVariableSMemWithFlags OccupancyMaxPotentialBlockSizeWithFlags",
    "OccupancyMaxPotentialClusterSize PeekAtLastError PointerGetAttributes ProfilerStart",
    "ProfilerStop RuntimeGetVersion SetDevice SetDeviceFlags SetValidDevices SetupArgument",
    "SignalExternalSemaphoresAsync StreamAddCallback StreamAttachMemAsync StreamBeginCapture",
    "StreamBeginCaptureToGraph StreamCopyAttributes StreamCreate StreamCreateWithFlags",
    "StreamCreateWithPriority StreamDestroy StreamEndCapture StreamGetAttribute",
    "StreamGetCaptureInfo StreamGetDevice StreamGetFlags StreamGetId StreamGetPriority",
    "StreamIsCapturing StreamQuery StreamSetAttribute StreamSynchronize",
    "StreamUpdateCaptureDependencies StreamWaitEvent ThreadExchangeStreamCaptureMode ThreadExit",
    "ThreadGetLimit ThreadSetLimit ThreadSynchronize UnbindTexture UserObjectCreate",
    "UserObjectRelease UserObjectRetain VDPAUGetDevice VDPAUSetVDPAUDevice",
    "WaitExternalSemaphoresAsync",
};

#define LAUNCH_PARTS                                                                               \
    "__cudaPushCallConfiguration __cudaPopCallConfiguration __cudaGetKernel __cudaLaunchKernel "   \
    "__cudaLaunchKernel_helper"

static bool has_capital_after(const char *name, const char *prefix)
{
    const char *rest = sb_after(name, prefix);
    return rest && isupper((unsigned char)*rest) && !rest[sb_identifier_bytes(rest)];
}

static size_t bytes_before_suffixes(const char *name)
{
    size_t bytes = strlen(name);
    for (const char *suffix; (suffix = memrchr(name, '_', bytes)) && suffix > name;) {
        size_t suffix_bytes = bytes - (size_t)(suffix - name);
        bool version = suffix_bytes > 2 && suffix[1] == 'v' &&
                       strspn(suffix + 2, "0123456789") == suffix_bytes - 2;
        if (!version && !sb_is_word_of(suffix, suffix_bytes, "_ptsz _ptds"))
            break;
        bytes -= suffix_bytes;
    }
    return bytes;
}

bool sb_is_runtime_call(const char *name)
{
    if (!sb_looks_like_runtime_call(name))
        return has_capital_after(name, "__cuda");
    name += strlen("cuda");
    size_t bytes = bytes_before_suffixes(name);
    for (size_t i = 0; i < SB_LENGTH(runtime_calls); i++)
        if (sb_is_word_of(name, bytes, runtime_calls[i]))
            return true;
    return false;
}

bool sb_looks_like_runtime_call(const char *name)
{
    return has_capital_after(name, "cuda");
}

bool sb_is_runtime_internal(const char *name)
{
    return sb_starts_with(name, "libcudart_static_") || sb_starts_with(name, "__cudart") ||
           sb_is_in_namespace(name, "cudart") || has_capital_after(name, "cuos") ||
           sb_starts_with(name, "cudaLaunchKernelEx::" SB_LAMBDA);
}

bool sb_is_driver_call(const char *name)
{
    return has_capital_after(name, "cu");
}

bool sb_is_library_call(const char *name)
{
    static const char *const prefixes[] = {
        "cublas", "cudnn", "cudss", "cufft", "cufftw", "curand", "cusolver", "cusparse", "cutensor",
        "nccl",   "npp",   "nppi",  "npps",  "nvjpeg", "nvrtc",  "nvcomp",   "cuFile",
    };
    for (size_t i = 0; i < SB_LENGTH(prefixes); i++)
        if (has_capital_after(name, prefixes[i]))
            return true;
    return sb_starts_with(name, "nvshmem_") || sb_starts_with(name, "nvshmemx_");
}

bool sb_is_generated(const char *name)
{
    const char *last = sb_last_component(name);
    return sb_starts_with(last, "__device_stub_") ||
           sb_starts_with(last, "__wrapper__device_stub_") || sb_starts_with(name, "__nv_") ||
           sb_starts_with(name, "__sti____cuda") || sb_starts_with(name, "__cuda_");
}

char *sb_name_as_written(const char *name)
{
    size_t bytes = bytes_before_suffixes(name);
    if (sb_is_word_of(name, bytes, LAUNCH_PARTS))
        return sb_duplicate("cudaLaunchKernel");
    return sb_format("%.*s", (int)bytes, name);
}

char *sb_stub_kernel(const char *name)
{
    const char *last = sb_last_component(name);
    const char *kernel = sb_after(last, "__wrapper__device_stub_");
    if (kernel)
        return sb_format("%.*s%s", (int)(last - name), name, kernel);
    if (!sb_starts_with(last, "__device_stub__Z"))
        return NULL; /* clang's stub is the kernel's only host function */
    char *demangled = sb_demangle(last + strlen("__device_stub_"));
    char *plain = sb_plain_name(demangled);
    free(demangled);
    return plain;
}
