#include "analysis/findings/sync_remedy.h"

#include "support/memory.h"

#include <fnmatch.h>
#include <string.h>

#define SIZE_DEPENDS_ON_DATA                                                                       \
    "It waits to learn the size of its result. If a result of fixed size gives the same answer, "  \
    "as torch.where can, use that."

/* Functions that wait for ends of their own, and what the caller can do about it. */
static const struct {
    const char *pattern;
    const char *remedy;
} library_remedies[] = {
    {"*[._]@(nonzero|argwhere|masked_select|unique*)", SIZE_DEPENDS_ON_DATA},
    {"*linalg[._]@(inv|cholesky|solve|lu_factor)",
     "It waits to check its result. Call its _ex form, and check the `info` that it returns "
     "later."},
    {"*.repeat_interleave", "It waits to learn the size of its result. Pass that as output_size."},
    {"*.one_hot", "It waits to learn the number of classes. Pass that as num_classes."},
    {"GradScaler.step", "It waits to learn whether the gradients overflowed. An optimizer made "
                        "with fused=True does that on the GPU."},
    {"@(Normal|Categorical|Bernoulli|Beta|Gamma|Uniform|MultivariateNormal).@(__init__|log_prob)",
     "It waits to check its arguments. If they are known to be valid, make the distribution with "
     "validate_args=False."},
    {"cublas*@(dot|nrm2|asum|amax|amin)*",
     "It waits to give its result to the host. If the host can do without that for now, have it "
     "written to device memory, with CUBLAS_POINTER_MODE_DEVICE."},
    {"_LaunchConfiguration.__call__",
     "Numba copies each NumPy argument there and back. Pass device arrays, and call copy_to_host() "
     "before the host reads one."},
};

static const char *library_remedy(const char *via)
{
    for (size_t i = 0; via && i < SB_LENGTH(library_remedies); i++)
        if (fnmatch(library_remedies[i].pattern, via, FNM_EXTMATCH) == 0 &&
            !strstr(via, "is_nonzero"))
            return library_remedies[i].remedy;
    return NULL;
}

static bool is_via(const struct sb_sync_use *sync, const char *library)
{
    return sync->via && strstr(sync->via, library);
}

bool sb_sync_may_have_remedy(const char *via, bool is_direct)
{
    return is_direct || (via && strstr(via, "thrust::")) || library_remedy(via);
}

static const char *free_remedy(const struct sb_sync_use *sync, bool is_driver)
{
    if (is_via(sync, "thrust::"))
        return "Freeing waits for the whole device. Keep the vector and reuse it, and give "
               "Thrust a caching allocator for its temporary memory.";
    if (sync->is_python)
        return "Freeing waits for the whole device. Keep the memory and reuse it, or leave it "
               "to the framework's pool.";
    return is_driver ? "Freeing waits for the whole device. If nothing relies on that wait, "
                       "allocate once and reuse the memory, or use cuMemAllocAsync and "
                       "cuMemFreeAsync."
                     : "Freeing waits for the whole device. If nothing relies on that wait, "
                       "allocate once and reuse the memory, or use cudaMallocAsync and "
                       "cudaFreeAsync.";
}

static const char *download_remedy(const struct sb_sync_use *sync, bool is_torch, bool is_driver)
{
    /* A tensor's element stays on the GPU, so what indexing reads back is the size of a mask. */
    if (is_torch && is_via(sync, "etitem__"))
        return "Indexing by a mask, or by a number on the GPU, waits to read it. If a result of "
               "fixed size gives the same answer, as torch.where can, use that.";
    if (is_torch)
        return "If the host can do without the value for now, keep t.detach().clone() on the GPU, "
               "and read many at once later with torch.stack(values).tolist().";
    if (sync->is_python)
        return "If the host can do without the value for now, keep a copy of it on the GPU, and "
               "read many at once later.";
    return is_driver ? "If the host can do without the result for now, copy it to pinned "
                       "memory with cuMemcpyDtoHAsync and wait where it is used, or copy many "
                       "at once later."
                     : "If the host can do without the result for now, copy it to pinned "
                       "memory with cudaMemcpyAsync and wait where it is used, or copy many "
                       "at once later.";
}

static const char *upload_remedy(const struct sb_sync_use *sync, bool is_torch, bool is_driver)
{
    if (is_torch)
        return "Make constants and indices on the GPU once. If the source is not overwritten "
               "before the copy ends, keep it in pinned memory and copy it with .to(device, "
               "non_blocking=True).";
    return sync->is_python || is_driver
               ? "If the source is not overwritten before the copy ends, keep it in pinned memory "
                 "and copy it asynchronously."
               : "If the source is not overwritten before the copy ends, keep it in pinned memory "
                 "and copy it with cudaMemcpyAsync.";
}

/* Whether the host can do without the result is not on record, so each is a condition. */
const char *sb_sync_remedy(const struct sb_sync_use *sync)
{
    bool is_torch = is_via(sync, "torch") || is_via(sync, "Tensor.");
    bool is_driver = strncmp(sync->call, "cuda", strlen("cuda")) != 0;
    if (library_remedy(sync->via))
        return library_remedy(sync->via);
    /* An algorithm that returns a value has to wait for it. */
    if (!sync->is_direct && (!is_via(sync, "thrust::") || sync->copies_out || sync->copies_in))
        return NULL;
    if (sync->copies_out)
        return download_remedy(sync, is_torch, is_driver);
    if (sync->frees)
        return free_remedy(sync, is_driver);
    if (sync->copies_in)
        return upload_remedy(sync, is_torch, is_driver);
    if (is_via(sync, "thrust::"))
        return sync->is_direct ? NULL
                               : "If the host does not need the work to be done by then, pass "
                                 "thrust::cuda::par_nosync as the first argument.";
    return "If neither the host, a timer nor another stream needs the work to be done by then, "
           "remove this wait, or defer it to where the results are used. Work in one stream stays "
           "in order without it.";
}
