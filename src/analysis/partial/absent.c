#include "analysis/partial/absent.h"

#include "analysis/summaries/notes.h"
#include "support/times.h"
#include "support/units.h"

#include <errno.h>
#include <stdlib.h>

#define MOST_NAMED 16
#define MOST_RANK_RUNS 24

static const char *subject_of(struct sb_result *result, const struct sb_packed_partial *partial)
{
    if (partial->rank >= 0)
        return sb_intern_format(&result->strings, "Rank %d", partial->rank);
    return "A process";
}

static void note_one(struct sb_result *result, const struct sb_packed_partial *partial)
{
    if (partial->status == -ENODATA)
        sb_add_note(result, SB_LEVEL_WARNING, "empty-process",
                    "A process was stopped, or its file cut short, before its first record: %s.",
                    partial->name);
    else if (partial->status)
        sb_add_note(result, SB_LEVEL_WARNING, "damaged-process", "%s is left out, because %s.",
                    subject_of(result, partial), partial->problem);
    else
        sb_add_note(result, SB_LEVEL_WARNING, "cut-off",
                    "%s has a file that is cut short or missing, among %s.*. This report covers "
                    "its first %s.",
                    subject_of(result, partial), partial->name, sb_duration(partial->wall_ns).text);
}

static void note_damaged(struct sb_result *result, const struct sb_partials *partials)
{
    size_t count = 0;
    SB_EACH (partial, partials->processes)
        if ((partial->status || partial->cut_off) && count++ < MOST_NAMED)
            note_one(result, partial);
    if (count > MOST_NAMED)
        sb_add_note(result, SB_LEVEL_WARNING, "damaged-process",
                    "The files of %s more processes are damaged or cut short.",
                    sb_number(count - MOST_NAMED).text);
}

struct missing_ranks {
    FILE *list;
    uint64_t count;
    size_t runs;
};

static void add_run(struct missing_ranks *missing, uint64_t first, uint64_t end)
{
    if (first >= end)
        return;
    missing->count += end - first;
    if (missing->runs++ >= MOST_RANK_RUNS) {
        fputs(missing->runs == MOST_RANK_RUNS + 1 ? " and more" : "", missing->list);
        return;
    }
    fprintf(missing->list, "%s%llu", missing->runs > 1 ? ", " : "", (unsigned long long)first);
    if (end - first > 1)
        fprintf(missing->list, "-%llu", (unsigned long long)(end - 1));
}

/* 0 unless all ranks agree, which those of several jobs need not. */
static uint32_t world_size_of(const struct sb_partials *partials)
{
    uint32_t size = 0;
    SB_EACH (partial, partials->processes) {
        if (partial->rank < 0)
            continue;
        if ((size && partial->world_size != size) || (uint32_t)partial->rank >= partial->world_size)
            return 0;
        size = partial->world_size;
    }
    return size;
}

static void note_missing_ranks(struct sb_result *result, const struct sb_partials *partials)
{
    char *text = NULL;
    size_t bytes = 0;
    struct missing_ranks missing = {.list = sb_open_memory(&text, &bytes)};
    uint32_t size = world_size_of(partials);
    uint64_t next = 0;
    SB_EACH (partial, partials->processes) {
        if (partial->rank < 0 || !size)
            continue;
        add_run(&missing, next, (uint64_t)partial->rank);
        next = (uint64_t)partial->rank + 1;
    }
    add_run(&missing, next, size);
    sb_close_memory(missing.list);
    if (missing.count)
        sb_add_note(result, SB_LEVEL_WARNING, "missing-ranks",
                    "This report lacks rank%s %s of %s. If hosts recorded to their own disks, use "
                    "'stallblame gather'.",
                    missing.count > 1 ? "s" : "", text, sb_number(size).text);
    free(text);
}

void sb_note_absent_processes(struct sb_result *result, const struct sb_partials *partials)
{
    note_damaged(result, partials);
    note_missing_ranks(result, partials);
}
