#include "symbols/origin/intent.h"

#include "support/memory.h"
#include "support/text.h"

#include <fnmatch.h>

/* Functions whose whole purpose is the copy, wait, allocation, question or launch that they make.
 * The first pattern that matches decides. */
static const struct {
    const char *pattern;
    bool is_direct;
} purposes[] = {
    {"Module.*", false}, /* to() and cuda() move each parameter in ways of their own */
    {"*Model*.*", false},
    {"thrust::*_vector*", true},
    {"thrust::device_reference::*", true},
    {"thrust::copy", true},
    {"thrust::copy_n", true},
    {"thrust::device_malloc", true},
    {"thrust::device_free", true},
    {"cublas[GS]etMatrix*", true},
    {"cublas[GS]etVector*", true},
    {"Raw*.__call__", true},
    {"_LaunchConfiguration.__call__", true},
    {"Function.__call__", true},
    {"JITFunction.run", true},
    {"Autotuner.run", true},
    {"Heuristics.run", true},
    {"*[Ss]ynchronize", true},
    {"*[Mm]emcpy*", true},
};

static const char direct_methods[] =
    "item tolist numpy cpu cuda to copy_ tensor as_tensor is_nonzero __bool__ __float__ __int__ "
    "__index__ __complex__ __format__ __repr__ __str__ __array__ __getitem__ __setitem__ "
    "get set asnumpy asarray array copy_to_host copy_to_device to_device to_gpu "
    "sync query done launch "
    "empty_cache free_all_blocks pin_memory device_array device_array_like pinned_array mem_alloc "
    "malloc free mem_get_info memGetInfo mem_info get_device_properties getDeviceProperties "
    "deviceGetAttribute get_memory_info";

static bool is_asked_for_by(const char *via)
{
    for (size_t i = 0; i < SB_LENGTH(purposes); i++)
        if (fnmatch(purposes[i].pattern, via, 0) == 0)
            return purposes[i].is_direct;
    const char *method = via + strlen(via);
    while (method > via && !strchr(".:", method[-1]))
        method--;
    return sb_is_one_of(method, direct_methods);
}

static const struct {
    const char *file; /* how a Python frame's path ends; NULL for native code */
    const char *function;
    enum sb_tuner tuner;
} tuner_signs[] = {
    {NULL, "time_sorted_plan", SB_TUNER_CUDNN},
    {NULL, "generate_and_filter_plans", SB_TUNER_CUDNN},
    {NULL, "get_plans_from_find", SB_TUNER_CUDNN},
    {NULL, "cudnnFind", SB_TUNER_CUDNN},
    {NULL, "FindFastest", SB_TUNER_TUNABLE_OP},
    {NULL, "AlgorithmPicker", SB_TUNER_COMPILER},
    {NULL, "Autotuner::", SB_TUNER_COMPILER},
    {"/triton/runtime/autotuner.py", "_bench", SB_TUNER_TRITON},
    {"/_inductor/runtime/triton_heuristics.py", "bench", SB_TUNER_COMPILER},
    {"/_inductor/select_algorithm.py", "benchmark", SB_TUNER_COMPILER},
};

static enum sb_tuner tuner_of(const struct sb_step *step)
{
    const char *function = step->python ? step->level.source.function : step->level.plain;
    const char *file = step->python ? step->level.source.file : NULL;
    for (size_t i = 0; function && i < SB_LENGTH(tuner_signs); i++) {
        const char *wanted = tuner_signs[i].file;
        bool is_in_file = wanted ? file && sb_ends_with(file, wanted) : !step->python;
        if (is_in_file && strstr(function, tuner_signs[i].function))
            return tuner_signs[i].tuner;
    }
    return SB_TUNER_NONE;
}

void sb_read_intent(struct sb_walk *walk, size_t first, size_t site, struct sb_origin *origin)
{
    for (size_t i = first; i < site; i++) {
        const struct sb_step *step = sb_walk_step(walk, i);
        origin->tuner = origin->tuner ? origin->tuner : tuner_of(step);
        origin->is_in_pools_allocation |=
            step->level.plain && sb_ends_with(step->level.plain, "DeviceCachingAllocator::malloc");
    }
    origin->is_direct =
        origin->is_own && !origin->tuner && (!origin->via || is_asked_for_by(origin->via));
}
