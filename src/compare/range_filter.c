#include "compare/range_filter.h"

#include "analysis/summaries/notes.h"
#include "analysis/verdict/verdict.h"
#include "result/range_pattern.h"
#include "support/index.h"
#include "support/times.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct sb_stall_range part_inside(const struct sb_stall *stall, const char *wanted)
{
    struct sb_stall_range inside = {0};
    SB_EACH (range, stall->ranges) {
        if (!sb_range_path_has(range->name, wanted))
            continue;
        inside.name = inside.name ? inside.name : range->name;
        inside.count += range->count;
        inside.total_ns += range->total_ns;
    }
    return inside;
}

static void cut_down(struct sb_stall *stall, struct sb_stall_range inside)
{
    double part = (double)inside.total_ns / (double)stall->total_ns;
    stall->total_ns = 0;
    memset(stall->by_kind_ns, 0, sizeof stall->by_kind_ns);
    SB_EACH (cause, stall->causes) {
        cause->ns = sb_min(cause->ns, (uint64_t)((double)cause->ns * part));
        stall->total_ns += cause->ns;
        stall->by_kind_ns[cause->key.kind] += cause->ns;
    }
}

#define HIDDEN                                                                                     \
    "%s does not tell \"%s\" apart within \"%s\"; use its recording, or save it with that --range"

/* A path that may hold the wanted range, but in which the report no longer tells it apart. */
static const char *path_that_hides(const struct sb_result *result, const char *wanted)
{
    SB_EACH (stall, result->stalls)
        SB_EACH (range, stall->ranges)
            if (!sb_range_path_has(range->name, wanted) &&
                sb_range_path_may_have(range->name, wanted))
                return range->name;
    return NULL;
}

/* Idle time between the range's calls may lie outside it, unless the report was saved with it. */
static void forget_idle_time(struct sb_result *result, bool was_wider)
{
    SB_EACH (process, result->processes)
        was_wider |= process->covered_ns >= process->wall_ns;
    if (!was_wider)
        return;
    SB_EACH (process, result->processes)
        process->account = NULL;
    SB_EACH (line, result->idle_by_line) {
        free(line->causes.items);
        free(line->inner_lines.items);
    }
    result->idle_by_line.count = 0;
    result->has_idle_by_line = false;
}

static void keep_inside(struct sb_result *result, const char *range)
{
    struct sb_index sites = {0};
    size_t kept = 0, unused = 0;
    bool was_wider = false;
    SB_EACH (stall, result->stalls) {
        struct sb_stall_range inside = part_inside(stall, range);
        was_wider |= !inside.name || inside.total_ns < stall->total_ns;
        if (!inside.name) {
            sb_stall_free(stall);
            continue;
        }
        if (inside.total_ns < stall->total_ns) {
            cut_down(stall, inside);
            sb_add_note(result, SB_LEVEL_WARNING, "range-estimated",
                        "Some sites ran outside the range too, so their causes are shared out in "
                        "proportion. Save the report with --range for exact figures.");
        }
        stall->count = inside.count;
        stall->range = inside.name;
        sb_index_of(&sites, SB_KEY(SB_WORD(stall->site)), 0);
        result->stalls.items[kept++] = *stall;
    }
    result->stalls.count = kept;
    forget_idle_time(result, was_wider);
    /* How long the range lasted is not in a report that was saved without it. */
    SB_EACH (process, result->processes)
        process->covered_ns = was_wider ? 0 : process->covered_ns;
    if (!kept)
        sb_add_note(result, SB_LEVEL_WARNING, "nothing-selected",
                    "No call lies in an NVTX range named \"%s\".", range);

    kept = 0;
    SB_EACH (finding, result->findings)
        if (!finding->site || sb_index_find(&sites, SB_KEY(SB_WORD(finding->site)), &unused) ||
            (finding->range && sb_range_path_has(finding->range, range)))
            result->findings.items[kept++] = *finding;
    result->findings.count = kept;
    sb_index_clear(&sites);
}

int sb_keep_range(struct sb_result *result, const char *path, const char *range,
                  struct sb_error *error)
{
    const char *hiding = path_that_hides(result, range);
    keep_inside(result, range);
    sb_decide_verdict(result);
    if (hiding && !result->stalls.count)
        return sb_fail(error, EINVAL, HIDDEN, path, range, hiding);
    if (hiding)
        sb_add_note(result, SB_LEVEL_WARNING, "range-rolled-up",
                    "Some calls may be left out: " HIDDEN ".", path, range, hiding);
    return 0;
}
