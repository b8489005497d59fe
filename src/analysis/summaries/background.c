#include "analysis/summaries/background.h"

static uint64_t awaited_ns(const struct sb_thread_totals *totals)
{
    uint64_t ns = 0;
    for (enum sb_cause_kind kind = 0; kind < SB_CAUSE_KIND_COUNT; kind++)
        ns += sb_cause_is_awaited(kind) ? totals->by_kind_ns[kind] : 0;
    return ns;
}

/* A thread that only polls may be waiting on behalf of one that sleeps outside CUDA, as in a join.
 * It is taken to, if it is eager and the threads that give the GPU work waited far less. */
void sb_find_background_threads(struct sb_tracker *tracker, struct sb_totals *process_totals)
{
    bool anyone_does_more = false;
    uint64_t others_ns = 0;
    for (uint32_t id = 1; id < tracker->threads.count; id++) {
        if (tracker->threads.items[id].does_more_than_poll) {
            anyone_does_more = true;
            others_ns = sb_max(others_ns, awaited_ns(sb_totals_thread(process_totals, id)));
        }
    }
    for (uint32_t id = 1; id < tracker->threads.count; id++) {
        const struct sb_thread_state *thread = &tracker->threads.items[id];
        struct sb_thread_totals *totals = sb_totals_thread(process_totals, id);
        bool waits_for_others = thread->polls_eagerly && awaited_ns(totals) / 2 > others_ns;
        totals->background =
            anyone_does_more && thread->polls && !thread->does_more_than_poll && !waits_for_others;
    }
}
