/* row-copies: a table crosses the bus a row at a time. */
#include "analysis/findings/copy_runs.h"

#include <inttypes.h>

static bool is_contiguous(const struct sb_copy_run *run)
{
    return run->source_pitch_bytes == run->first.bytes &&
           run->destination_pitch_bytes == run->first.bytes;
}

static const char *runtime_call(struct sb_result *result, const struct sb_copy_run *run)
{
    const char *from = sb_is_host_memory(run->first.source_kind) ? "Host" : "Device";
    const char *to = sb_is_host_memory(run->first.destination_kind) ? "Host" : "Device";
    const char *form = run->is_async ? "Async" : "";
    const char *stream = run->is_async ? ", stream" : "";
    if (is_contiguous(run))
        return SB_SAY(result, "cudaMemcpy%s(dst, src, %" PRIu64 ", cudaMemcpy%sTo%s%s)", form,
                      run->count * run->first.bytes, from, to, stream);
    return SB_SAY(result,
                  "cudaMemcpy2D%s(dst, %" PRIu64 ", src, %" PRIu64 ", %" PRIu64 ", %" PRIu64
                  ", cudaMemcpy%sTo%s%s)",
                  form, run->destination_pitch_bytes, run->source_pitch_bytes, run->first.bytes,
                  run->count, from, to, stream);
}

static const char *driver_call(struct sb_result *result, const struct sb_copy_runs *runs)
{
    const struct sb_copy_run *run = &runs->longest;
    if (is_contiguous(run))
        return SB_SAY(result, "%s of %" PRIu64 " bytes", runs->line.call,
                      run->count * run->first.bytes);
    return SB_SAY(result,
                  "cuMemcpy2D%s with WidthInBytes = %" PRIu64 ", Height = %" PRIu64
                  ", srcPitch = %" PRIu64 " and dstPitch = %" PRIu64,
                  run->is_async ? "Async" : "", run->first.bytes, run->count,
                  run->source_pitch_bytes, run->destination_pitch_bytes);
}

/* Buffers that were allocated one after another also lie at even steps. Only on the GPU is it
 * known whether they were. */
static const char *opening(const struct sb_copy_runs *runs)
{
    const struct sb_copy_run *run = &runs->longest;
    const struct sb_copy_detail *row = &run->first;
    if (runs->spans_buffers)
        return "Put the rows in one allocation, and make one call:";
    if ((sb_is_host_memory(row->source_kind) && run->source_pitch_bytes != row->bytes) ||
        (sb_is_host_memory(row->destination_kind) && run->destination_pitch_bytes != row->bytes))
        return "With the host's rows in one allocation, make one call:";
    return is_contiguous(run) ? "They are contiguous, so make one call:" : "Make one call:";
}

static const char *fix(struct sb_rule_env *env, const struct sb_copy_runs *runs)
{
    struct sb_result *result = env->input->result;
    enum sb_dialect dialect = sb_line_dialect(env, &runs->line);
    if (dialect == SB_DIALECT_PYTORCH)
        return SB_SAY(result, "Keep the rows in one tensor, and copy all of it with one call.");
    if (dialect > SB_DIALECT_PYTORCH)
        return SB_SAY(result, "Keep the rows in one array, and copy all of it with one call.");
    if (dialect == SB_DIALECT_THRUST && is_contiguous(&runs->longest))
        return SB_SAY(result, "%s thrust::copy of the whole range.", opening(runs));
    return SB_SAY(result, "%s %s.", opening(runs),
                  dialect == SB_DIALECT_DRIVER ? driver_call(result, runs)
                                               : runtime_call(result, &runs->longest));
}

static void take_copy_runs(struct sb_rule_env *env, const struct sb_copy_runs *runs)
{
    if (runs->are_elements)
        return;
    struct sb_finding *finding = sb_add_copy_runs_finding(env, runs);
    struct sb_result *result = env->input->result;
    const struct sb_copy_run *run = &runs->longest;
    finding->evidence = SB_SAY(
        result, "%s copies %s rows of %s %s, one by one%s.", sb_say_line(result, &runs->line),
        sb_number(run->count).text, sb_size((double)run->first.bytes).text,
        sb_say_direction(run->first.source_kind, run->first.destination_kind),
        runs->runs > 1 ? SB_SAY(result, ", %s times", sb_number(runs->runs).text) : "");
    finding->fix = fix(env, runs);
    sb_add_figure(finding, "width_bytes", run->first.bytes);
    sb_add_figure(finding, "height", run->count);
    sb_add_figure(finding, "source_pitch_bytes", run->source_pitch_bytes);
    sb_add_figure(finding, "destination_pitch_bytes", run->destination_pitch_bytes);
}

const struct sb_rule sb_rule_row_copies = {.take_copy_runs = take_copy_runs};
