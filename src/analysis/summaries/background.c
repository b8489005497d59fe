#include "analysis/summaries/background.h"

/* A loop that someone is waiting on asks at least this often. */
#define LONGEST_EAGER_GAP_NS (5 * SB_MS)

void sb_count_poll(struct sb_pass *pass, const struct sb_call *call)
{
    struct sb_thread_state *thread = &pass->threads.items[call->entry.thread];
    uint64_t polls = sb_max(call->exit.detail.poll.polls, 1);
    if (sb_call_is_loop(call) && sb_call_ns(call) / polls <= LONGEST_EAGER_GAP_NS &&
        !sb_name_origin(&pass->names, call->entry.stack).role)
        thread->polls_eagerly = true;
}

static uint64_t awaited_ns(const struct sb_thread_totals *totals)
{
    uint64_t ns = 0;
    for (enum sb_cause_kind kind = 0; kind < SB_CAUSE_KIND_COUNT; kind++)
        ns += sb_cause_is_awaited(kind) ? totals->by_kind_ns[kind] : 0;
    return ns;
}

/* A thread that only polls may be waiting on behalf of one that sleeps outside CUDA, as in a join.
 * It is taken to, if it is eager and the threads that give the GPU work waited far less. */
void sb_find_background_threads(struct sb_pass *pass)
{
    bool anyone_does_more = false;
    uint64_t others_ns = 0;
    for (uint32_t id = 1; id < pass->threads.count; id++) {
        if (pass->threads.items[id].does_more_than_poll) {
            anyone_does_more = true;
            others_ns = sb_max(others_ns, awaited_ns(sb_totals_thread(pass->totals, id)));
        }
    }
    for (uint32_t id = 1; id < pass->threads.count; id++) {
        const struct sb_thread_state *thread = &pass->threads.items[id];
        struct sb_thread_totals *totals = sb_totals_thread(pass->totals, id);
        bool waits_for_others = thread->polls_eagerly && awaited_ns(totals) / 2 > others_ns;
        totals->background =
            anyone_does_more && thread->polls && !thread->does_more_than_poll && !waits_for_others;
    }
}
