/* element-copies: an array crosses the bus a value at a time. */
#include "analysis/findings/copy_runs.h"

static const char *const to_gpu[SB_DIALECT_COUNT] = {
    [SB_DIALECT_RUNTIME] = "Fill an array on the host and copy it once, with one cudaMemcpy.",
    [SB_DIALECT_DRIVER] = "Fill an array on the host and copy it once, with one cuMemcpyHtoD.",
    [SB_DIALECT_THRUST] = "Fill a thrust::host_vector and assign it to the device_vector once.",
    [SB_DIALECT_PYTORCH] = "Fill a CPU tensor and copy it once, with .to(device) or .copy_().",
    [SB_DIALECT_CUPY] = "Fill a NumPy array and copy it once, with cupy.asarray().",
    [SB_DIALECT_PYTHON] = "Fill an array on the host and copy it once.",
};

/* One copy of the whole array would overwrite what lies between the elements. */
static const char *const scattered_to_gpu[SB_DIALECT_COUNT] = {
    [SB_DIALECT_RUNTIME] = "Gather the values and their indices on the host, copy each array once, "
                           "and put the values in place with one kernel.",
    [SB_DIALECT_THRUST] =
        "Gather the values and their indices in two host_vectors, copy each once, "
        "and put the values in place with thrust::scatter.",
    [SB_DIALECT_PYTHON] = "Gather the values and their indices on the host, copy each array once, "
                          "and put the values in place on the GPU, as with a[indices] = values.",
};

static const char *const from_gpu[SB_DIALECT_COUNT] = {
    [SB_DIALECT_RUNTIME] = "Copy the array once, with one cudaMemcpy, and read it on the host.",
    [SB_DIALECT_DRIVER] = "Copy the array once, with one cuMemcpyDtoH, and read it on the host.",
    [SB_DIALECT_THRUST] = "Assign the device_vector to a thrust::host_vector once, and read that.",
    [SB_DIALECT_PYTORCH] = ("Copy the whole tensor once, with .tolist() or .cpu(), and read that; "
                            "join separate ones with torch.stack() first."),
    [SB_DIALECT_CUPY] = "Copy the whole array once, with .get(), and read that.",
    [SB_DIALECT_PYTHON] = "Copy the whole array once, and read it on the host.",
};

static const char *const within_gpu[SB_DIALECT_COUNT] = {
    [SB_DIALECT_RUNTIME] = "Copy them all at once, with one call or one kernel.",
    [SB_DIALECT_THRUST] = "Copy them all at once, with thrust::copy or thrust::gather.",
    [SB_DIALECT_PYTHON] = "Copy them all at once, by a slice or an array of indices.",
};

static void take_copy_runs(struct sb_rule_env *env, const struct sb_copy_runs *runs)
{
    if (!runs->are_elements)
        return;
    struct sb_finding *finding = sb_add_copy_runs_finding(env, runs);
    struct sb_result *result = env->input->result;
    const struct sb_copy_detail *copy = &runs->longest.first;
    bool from_host = sb_is_host_memory(copy->source_kind);
    bool to_host = sb_is_host_memory(copy->destination_kind);
    const char *const *fixes = from_host == to_host ? within_gpu
                               : !from_host         ? from_gpu
                               : runs->is_scattered ? scattered_to_gpu
                                                    : to_gpu;
    finding->evidence =
        SB_SAY(result, "%s makes %s copies of %s %s, one by one.", sb_say_line(result, &runs->line),
               sb_number(runs->copies).text, sb_size((double)copy->bytes).text,
               sb_say_direction(copy->source_kind, copy->destination_kind));
    finding->fix = sb_intern(&result->strings, sb_in_dialect(env, &runs->line, fixes));
    sb_add_figure(finding, "element_bytes", copy->bytes);
}

const struct sb_rule sb_rule_element_copies = {.take_copy_runs = take_copy_runs};
