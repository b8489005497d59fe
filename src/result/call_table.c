#include "result/call_table.h"

#include "support/memory.h"
#include "support/text.h"

#define COPY SB_TRAIT_COPIES
#define ASYNC_COPY (SB_TRAIT_COPIES | SB_TRAIT_ASYNC)

/* A call has the traits of every row that names it. */
static const struct {
    uint32_t traits;
    const char *calls;
} rows[] = {
    {SB_TRAIT_SYNCHRONIZES, "cuCtxSynchronize cuStreamSynchronize cuEventSynchronize "
                            "cudaDeviceSynchronize cudaThreadSynchronize cudaStreamSynchronize "
                            "cudaEventSynchronize"},
    {SB_TRAIT_LAUNCHES,
     "cuLaunch cuLaunchGrid cuLaunchGridAsync cuLaunchKernel cuLaunchKernelEx "
     "cuLaunchCooperativeKernel cuLaunchCooperativeKernelMultiDevice "
     "cuLaunchHostFunc cuGraphLaunch cudaLaunchKernel cudaLaunchKernelEx "
     "cudaLaunchKernelExC cudaLaunchCooperativeKernel "
     "cudaLaunchCooperativeKernelMultiDevice cudaLaunchHostFunc cudaGraphLaunch"},

    {COPY, "cuMemcpy cuMemcpyPeer cuMemcpyHtoD cuMemcpyDtoH cuMemcpyDtoD cuMemcpyAtoA cuMemcpyAtoD "
           "cuMemcpyAtoH cuMemcpyDtoA cuMemcpyHtoA cudaMemcpy cudaMemcpyPeer"},
    {ASYNC_COPY,
     "cuMemcpyAsync cuMemcpyPeerAsync cuMemcpyHtoDAsync cuMemcpyDtoHAsync "
     "cuMemcpyDtoDAsync cuMemcpyAtoHAsync cuMemcpyHtoAAsync cuMemcpyWithAttributesAsync "
     "cudaMemcpyAsync cudaMemcpyPeerAsync cudaMemcpyWithAttributesAsync"},
    {COPY | SB_TRAIT_SHAPED,
     "cuMemcpy2D cuMemcpy2DUnaligned cuMemcpy3D cuMemcpy3DPeer cudaMemcpy2D "
     "cudaMemcpy2DToArray cudaMemcpy2DFromArray cudaMemcpy2DArrayToArray "
     "cudaMemcpy3D cudaMemcpy3DPeer"},
    {ASYNC_COPY | SB_TRAIT_SHAPED,
     "cuMemcpy2DAsync cuMemcpy3DAsync cuMemcpy3DPeerAsync cuMemcpy3DWithAttributesAsync "
     "cuMemcpyBatchAsync cuMemcpy3DBatchAsync cuFabricCpyBatchAsync cuMemBatchDecompressAsync "
     "cudaMemcpy2DAsync cudaMemcpy2DToArrayAsync cudaMemcpy2DFromArrayAsync cudaMemcpy3DAsync "
     "cudaMemcpy3DPeerAsync cudaMemcpy3DWithAttributesAsync cudaMemcpyBatchAsync "
     "cudaMemcpy3DBatchAsync"},
    {COPY | SB_TRAIT_IN_PIECES, "cudaMemcpyToArray cudaMemcpyFromArray cudaMemcpyArrayToArray"},
    {ASYNC_COPY | SB_TRAIT_IN_PIECES, "cudaMemcpyToArrayAsync cudaMemcpyFromArrayAsync"},
    {COPY | SB_TRAIT_BY_SYMBOL, "cudaMemcpyToSymbol cudaMemcpyFromSymbol"},
    {ASYNC_COPY | SB_TRAIT_BY_SYMBOL, "cudaMemcpyToSymbolAsync cudaMemcpyFromSymbolAsync"},
    {SB_TRAIT_BY_SYMBOL, "cudaGetSymbolAddress cudaGetSymbolSize cudaGetFuncBySymbol "
                         "cudaGraphAddMemcpyNodeToSymbol cudaGraphAddMemcpyNodeFromSymbol "
                         "cudaGraphMemcpyNodeSetParamsToSymbol "
                         "cudaGraphMemcpyNodeSetParamsFromSymbol "
                         "cudaGraphExecMemcpyNodeSetParamsToSymbol "
                         "cudaGraphExecMemcpyNodeSetParamsFromSymbol"},

    {SB_TRAIT_FREES_AND_WAITS, "cuMemFree cuMemFreeHost cuMemHostUnregister cuArrayDestroy "
                               "cuMipmappedArrayDestroy cudaFree cudaFreeHost cudaHostUnregister "
                               "cudaFreeArray cudaFreeMipmappedArray"},
    {SB_TRAIT_DEVICE_MEMORY, "cuMemAlloc cuMemAllocPitch cuMemAllocManaged cuMemFree"},
    {SB_TRAIT_HOST_MEMORY,
     "cuMemAllocHost cuMemHostAlloc cuMemHostRegister cuMemFreeHost cuMemHostUnregister"},
    {SB_TRAIT_POOL_MEMORY, "cuMemAllocAsync cuMemAllocFromPoolAsync cuMemFreeAsync"},
    {SB_TRAIT_PHYSICAL_MEMORY, "cuMemCreate cuMemRelease"},
    {SB_TRAIT_MAPPING, "cuMemMap cuMemSetAccess cuMemUnmap"},
    {SB_TRAIT_PITCHED, "cuMemAllocPitch"},
    {SB_TRAIT_MANAGED, "cuMemAllocManaged"},
    {SB_TRAIT_GRANTS_ACCESS, "cuMemSetAccess"},

    {SB_TRAIT_LOADS_MODULE,
     "cuModuleLoad cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary"},
    {SB_TRAIT_RESETS_DEVICE, "cudaDeviceReset"},
    {SB_TRAIT_ONLY_ASKS, "cudaDeviceGetAttribute"},
    {SB_TRAIT_ANSWER_CHANGES, "cuMemGetInfo"},
};

uint32_t sb_call_traits(const char *name)
{
    uint32_t traits = 0;
    for (size_t i = 0; name && i < SB_LENGTH(rows); i++)
        traits |= sb_is_one_of(name, rows[i].calls) ? rows[i].traits : 0;
    return traits;
}
