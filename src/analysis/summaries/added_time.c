#include "analysis/summaries/added_time.h"

#include "analysis/input/overhead.h"
#include "support/times.h"

/* A GPU that keeps up with the host is no more than this many marks behind it. */
#define MARKS_IN_FLIGHT 3

/* A wait on an idle GPU is over sooner. */
#define REAL_WAIT_NS (30 * SB_US)

/* Even an empty kernel takes this long from its launch to its end. */
#define LAUNCH_LATENCY_NS (5 * SB_US)

static bool may_wait(enum sb_action action)
{
    return action == SB_ACTION_SYNCHRONIZE || action == SB_ACTION_COPY || action == SB_ACTION_POLL;
}

static void take_call(struct sb_added_time *added, struct sb_added_by_thread *thread,
                      enum sb_action action, uint64_t entry_ns, uint64_t ns)
{
    bool follows_launch =
        thread->action == SB_ACTION_KERNEL && entry_ns < thread->returned_ns + LAUNCH_LATENCY_NS;
    /* A copy has work of its own to do for that long, so nothing before it is hidden. */
    bool only_waits = may_wait(action) && action != SB_ACTION_COPY;
    thread->since_launch_ns = action == SB_ACTION_KERNEL     ? sb_min(ns, SB_OVERHEAD_IN_CALL_NS)
                              : follows_launch && only_waits ? thread->since_launch_ns + ns
                                                             : 0;
    thread->action = action;
    thread->entry_ns = entry_ns;
    /* With no mark pending, no poll comes to say that the GPU keeps up. */
    if (!added->pending_marks || (sb_action_enqueues(action) && added->has_waited)) {
        added->behind_ns = 0;
        added->has_waited = false;
    }
    if (may_wait(action)) {
        thread->at_stake_ns = added->behind_ns;
        added->behind_ns = 0;
    }
}

/* Returns how much of the added time the call has hidden. */
static uint64_t take_return(struct sb_added_time *added, struct sb_added_by_thread *thread,
                            const struct sb_return_record *returned)
{
    uint64_t at_stake_ns = thread->at_stake_ns;
    thread->at_stake_ns = 0;
    thread->returned_ns = returned->return_ns;
    bool has_waited = thread->action == SB_ACTION_COPY
                          ? returned->flags & SB_RETURN_FINISHED
                          : may_wait(thread->action) && returned->result == SB_RESULT_SUCCESS;
    if (!has_waited) {
        added->behind_ns += at_stake_ns;
        return 0;
    }
    if (returned->return_ns < thread->entry_ns + REAL_WAIT_NS) {
        added->behind_ns += sb_minus_or_zero(at_stake_ns, thread->since_launch_ns);
        return thread->since_launch_ns;
    }
    added->has_waited = true;
    return sb_max(at_stake_ns, thread->since_launch_ns);
}

void sb_add_time_of(struct sb_added_time *added, struct sb_input *input, uint32_t thread_id,
                    const union sb_record *record, bool is_selected, bool cupti)
{
    struct sb_added_by_thread *thread = SB_ITEM_AT(added->threads, thread_id);
    uint64_t ns =
        is_selected ? sb_record_overhead_ns(input, record, thread->returned_ns, cupti) : 0;
    uint64_t hidden_ns = 0;
    added->behind_ns += ns;
    added->pending_marks += sb_record_has_mark(record);
    if (record->header.type == SB_RECORD_CALL) {
        added->latest_thread = thread_id;
        take_call(added, thread, input->definitions->apis.items[record->call.api].action,
                  record->call.entry_ns, ns);
    } else if (record->header.type == SB_RECORD_RETURN) {
        /* CUPTI makes launches longer on any host. */
        if (thread->action == SB_ACTION_KERNEL && !cupti)
            sb_learn_host_speed(input, record->returned.return_ns - thread->entry_ns);
        hidden_ns = take_return(added, thread, &record->returned);
    }
    input->process->overhead_ns = sb_minus_or_zero(input->process->overhead_ns + ns, hidden_ns);
    input->process->marks += is_selected && sb_record_has_mark(record);
}

void sb_added_time_progress(struct sb_added_time *added, const struct sb_progress_record *progress)
{
    added->pending_marks = sb_minus_or_zero(added->pending_marks, progress->marks);
    if (added->pending_marks <= MARKS_IN_FLIGHT)
        added->behind_ns = 0;
}
