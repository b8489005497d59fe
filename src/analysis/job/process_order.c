#include "analysis/job/process_order.h"

#include <stdlib.h>

struct numbered {
    struct sb_process process;
    size_t number;
};

static int by_rank(const void *left, const void *right)
{
    const struct numbered *a = left;
    const struct numbered *b = right;
    int order = sb_compare_processes(&a->process, &b->process);
    return order ? order : sb_order(a->number, b->number);
}

static int by_thread(const void *left, const void *right)
{
    const struct sb_stall_thread *a = left;
    const struct sb_stall_thread *b = right;
    return a->process != b->process ? sb_order(a->process, b->process) : sb_order(a->tid, b->tid);
}

static int by_share(const void *left, const void *right)
{
    return sb_order(((const struct sb_collective_share *)left)->process,
                    ((const struct sb_collective_share *)right)->process);
}

static int by_fault(const void *left, const void *right)
{
    return sb_order(((const struct sb_fault *)left)->process,
                    ((const struct sb_fault *)right)->process);
}

#define RENUMBER(list, places)                                                                     \
    SB_EACH (item, list)                                                                           \
    item->process = (places)[item->process]

size_t *sb_order_processes(struct sb_result *result, struct sb_job *job)
{
    SB_LIST(struct numbered) all = {0};
    for (size_t i = 0; i < result->processes.count; i++)
        *SB_APPEND(all) = (struct numbered){result->processes.items[i], i};
    SB_SORT(all, by_rank);
    size_t *places = sb_allocate(all.count * sizeof *places);
    for (size_t i = 0; i < all.count; i++) {
        result->processes.items[i] = all.items[i].process;
        places[all.items[i].number] = i;
    }

    SB_EACH (stall, result->stalls) {
        stall->first.process = places[stall->first.process];
        RENUMBER(stall->worst, places);
        RENUMBER(stall->threads, places);
        SB_SORT(stall->threads, by_thread);
    }
    SB_EACH (tally, job->collectives) {
        RENUMBER(tally->shares, places);
        SB_SORT(tally->shares, by_share);
    }
    RENUMBER(result->waiting, places);
    RENUMBER(result->away, places);
    RENUMBER(result->longest_gaps, places);
    RENUMBER(result->running, places);
    RENUMBER(result->faults, places);
    SB_SORT(result->faults, by_fault);
    RENUMBER(result->findings, places);
    free(all.items);
    return places;
}
