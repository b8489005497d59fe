#include "analysis/summaries/waiting.h"

#include "analysis/blame/blame.h"
#include "analysis/summaries/notes.h"
#include "analysis/timeline/unfinished.h"

#include <stdlib.h>

void sb_watch_for_exit(struct sb_exit_watch *watch, const union sb_record *record)
{
    sb_watch_for_fault(&watch->faults, record);
    if (record->header.type == SB_RECORD_NOTE && record->note.kind == SB_NOTE_NO_WATCHER)
        watch->is_unwatched = true;
    if (record->header.type == SB_RECORD_END) {
        watch->end = record->end;
        watch->tracker->input->process->ended = true;
        watch->exited = !record->end.error;
    }
}

/* A polling loop is on record from its first question, and its end only once the thread makes
 * another call. Had it still been asking when the answer changed, that would have ended it. */
static bool may_still_poll(struct sb_exit_watch *watch, const struct sb_call *call,
                           const struct sb_op *running)
{
    if (sb_totals_thread(watch->totals, call->entry.thread)->background)
        return false;
    return call->entry.flags & SB_CALL_SHARED_EVENT || (running && !running->given_up);
}

static void list_waiting(struct sb_exit_watch *watch, const struct sb_call *call)
{
    const struct sb_call_record *entry = &call->entry;
    const struct sb_op *running = sb_running_for(watch->tracker, call);
    if (call->action == SB_ACTION_POLL && !may_still_poll(watch, call, running))
        return;
    struct sb_origin origin = sb_name_origin(watch->tracker->input, entry->stack);
    *SB_APPEND(watch->tracker->input->result->waiting) = (struct sb_waiting){
        .call = sb_name_call(watch->tracker->input, entry->api, entry->stack),
        .site = origin.site,
        .via = origin.via,
        .inner = origin.inner,
        .process = watch->tracker->input->process_index,
        .tid = watch->tracker->input->definitions->threads.items[entry->thread].tid,
        .for_ns = sb_minus_or_zero(watch->tracker->input->now_ns, entry->entry_ns),
        .since_ns = entry->entry_ns,
        .polling = call->action == SB_ACTION_POLL,
        .has_on = running,
        .on = running ? running->descriptor->key : (struct sb_cause_key){0},
    };
}

/* Work with no mark behind it is never seen to end, which does not show that it runs. */
static bool has_pending_mark(struct sb_timeline *timeline, const struct sb_op *op)
{
    const struct sb_stream_state *stream = sb_timeline_stream(timeline, op->stream);
    return op->returned_ns && stream->marked_done < stream->marked.count &&
           stream->marked.items[stream->marked.count - 1]->sequence >= op->sequence;
}

static void list_running(struct sb_exit_watch *watch)
{
    struct sb_result *result = watch->tracker->input->result;
    const struct sb_op *oldest = NULL;
    sb_unfinished_list all = sb_find_unfinished(&watch->tracker->timeline, has_pending_mark);
    SB_EACH (item, all) {
        const struct sb_op *op = item->op;
        if (item->blocker != item || sb_was_lost_in_fault(&watch->faults, op))
            continue;
        *SB_APPEND(result->running) = (struct sb_running){
            .key = op->descriptor->key,
            .process = watch->tracker->input->process_index,
            .device = sb_timeline_device(&watch->tracker->timeline, op->stream),
            .stream = watch->tracker->input->definitions->streams.items[op->stream].driver_id,
            .for_ns = sb_minus_or_zero(watch->tracker->input->now_ns,
                                       sb_max(item->ready_ns, op->from_ns)),
            .queued = item->queued,
        };
        oldest = oldest ? oldest : op;
    }
    free(all.items);
    if (oldest && watch->exited)
        sb_add_note(result, SB_LEVEL_HINT, "work-at-exit",
                    "The program exited without waiting for GPU work that it enqueued at %s.",
                    sb_name_site(watch->tracker->input, oldest->descriptor->key.site));
}

void sb_list_unfinished(struct sb_exit_watch *watch)
{
    watch->tracker->input->process->last_record_ns = watch->tracker->input->now_ns;
    sb_finish_fault(&watch->faults);
    /* If the program ran on unrecorded, what was then unfinished did not stay so. */
    if (watch->end.error)
        return;
    SB_EACH (thread, watch->tracker->threads)
        if (thread->is_open && sb_filters_select(watch->tracker->input, thread->open.entry.range,
                                                 thread->open.entry.entry_ns, SB_NEVER))
            list_waiting(watch, &thread->open);
    if (!watch->is_unwatched)
        list_running(watch);
}

void sb_extend_waits(struct sb_result *result, size_t process, uint64_t alive_ns)
{
    const struct sb_process *details = &result->processes.items[process];
    if (!details->last_record_ns) /* a result that was loaded from JSON */
        return;
    SB_EACH (waiting, result->waiting)
        if (waiting->process == process && !details->ended && !waiting->polling)
            waiting->for_ns += sb_minus_or_zero(alive_ns, details->last_record_ns);
    SB_EACH (away, result->away)
        if (away->process == process)
            away->for_ns += sb_minus_or_zero(alive_ns, details->last_record_ns);
}
