#include "analysis/findings/sync_remedy.h"

#include <string.h>

static bool is_via(const struct sb_sync_use *sync, const char *library)
{
    return sync->via && strstr(sync->via, library);
}

/* Whether the host can do without the result is not on record, so each is a condition. */
const char *sb_sync_remedy(const struct sb_sync_use *sync)
{
    bool is_torch = is_via(sync, "torch") || is_via(sync, "Tensor.");
    bool is_driver = strncmp(sync->call, "cuda", strlen("cuda")) != 0;
    if (sync->frees && !sync->copies_out && sync->is_python)
        return "Freeing waits for the whole device. Keep the memory and reuse it, or leave it "
               "to the framework's pool.";
    if (sync->frees && !sync->copies_out && !is_via(sync, "thrust::"))
        return is_driver
                   ? "Freeing waits for the whole device. Allocate once and reuse the memory, or "
                     "use cuMemAllocAsync and cuMemFreeAsync."
                   : "Freeing waits for the whole device. Allocate once and reuse the memory, or "
                     "use cudaMallocAsync and cudaFreeAsync.";
    if (sync->frees && !sync->copies_out)
        return "Freeing waits for the whole device. Keep the vector and reuse it, and give "
               "Thrust a caching allocator for its temporary memory.";
    if (sync->copies_out && is_torch)
        return "If the host can do without the value for now, keep it in a tensor on the GPU, and "
               "read many at once later with torch.stack(values).tolist().";
    if (sync->copies_out && sync->is_python)
        return "If the host can do without the value for now, keep it in an array on the GPU, and "
               "read many at once later.";
    if (sync->copies_out)
        return is_driver ? "If the host can do without the result for now, copy it to pinned "
                           "memory with cuMemcpyDtoHAsync and wait where it is used, or copy many "
                           "at once later."
                         : "If the host can do without the result for now, copy it to pinned "
                           "memory with cudaMemcpyAsync and wait where it is used, or copy many "
                           "at once later.";
    if (sync->copies_in && is_torch)
        return "If the source is not overwritten at once, keep it in pinned memory and copy it "
               "with .to(device, non_blocking=True); make constants on the GPU once.";
    if (sync->copies_in && (sync->is_python || is_driver))
        return "If the source is not overwritten at once, keep it in pinned memory and copy it "
               "asynchronously.";
    if (sync->copies_in)
        return "If the source is not overwritten at once, keep it in pinned memory and copy it "
               "with cudaMemcpyAsync.";
    if (is_via(sync, "thrust::"))
        return "If the host does not need the work to be done by then, pass "
               "thrust::cuda::par_nosync as the first argument.";
    return "If the host does not need the work to be done by then, remove this wait, or defer it "
           "to where the results are used. Work in one stream stays in order without it.";
}
