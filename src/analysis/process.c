#include "analysis/process.h"

#include "analysis/background.h"
#include "analysis/blame.h"
#include "analysis/calls.h"
#include "analysis/findings/rules.h"
#include "analysis/grouping.h"
#include "analysis/notes.h"
#include "analysis/observing.h"
#include "analysis/overhead.h"
#include "analysis/waiting.h"

#include <stdlib.h>
#include <string.h>

/* Blame runs a window behind the reader, so that it knows how a call's operations ended and what
 * such calls usually cost. CUPTI's records come later than the watcher's, and need a longer one. */
#define WINDOW_CALLS 32768
#define CUPTI_WINDOW_CALLS 131072
#define MAX_SPANS 524288

/* Operations that are never seen to end, as when there is no watcher, are let go beyond this. */
#define MAX_OPS 400000

bool sb_pass_selects(struct sb_pass *pass, uint32_t range, uint64_t entry_ns, uint64_t return_ns)
{
    return return_ns >= pass->from_ns && entry_ns < pass->to_ns &&
           sb_name_range(&pass->names, range).selected;
}

static int by_start(const void *left, const void *right)
{
    return sb_order(((const struct sb_interval *)left)->start_ns,
                    ((const struct sb_interval *)right)->start_ns);
}

static void merge_migrations(struct sb_pass *pass, uint64_t horizon_ns)
{
    SB_SORT(pass->migrations, by_start);
    struct sb_interval *merged = pass->migrations.items;
    size_t count = 0;
    SB_EACH (next, pass->migrations) {
        if (count && next->start_ns <= merged[count - 1].end_ns)
            merged[count - 1].end_ns = sb_max(merged[count - 1].end_ns, next->end_ns);
        else if (next->end_ns > horizon_ns)
            merged[count++] = *next;
    }
    pass->migrations.count = count;
}

static void study(struct sb_pass *pass, size_t count)
{
    struct sb_call *calls = pass->window.items;
    sb_timeline_settle_joins(&pass->timeline);
    merge_migrations(pass, 0);
    for (size_t i = pass->studied; i < count; i++)
        sb_learn_from_call(pass, &calls[i]);
    for (size_t i = pass->studied; i < count; i++)
        sb_judge_call(pass, &calls[i]);
    pass->studied = sb_max(pass->studied, count);

    uint64_t until_ns = count < pass->window.count ? calls[count].exit.return_ns : SB_NEVER;
    SB_EACH (op, pass->timeline.ops) {
        if ((*op)->sequence <= pass->studied_ops)
            continue;
        if ((*op)->entered_ns > until_ns)
            break;
        sb_usual_learn_duration(&pass->usual, *op);
        pass->studied_ops = (*op)->sequence;
    }
}

struct sweep {
    struct sb_pass *pass;
    struct sb_job *job;
    uint64_t horizon_ns; /* no call in the window began before this */
    SB_LIST(uint64_t) open_since_ns;
    size_t excess;
    uint64_t first_kept_ns;
};

static bool is_needed(const struct sweep *sweep, const struct sb_op *op)
{
    uint64_t last_ns = sb_max(op->latest_ns, op->entered_ns);
    if (last_ns >= sweep->horizon_ns && sweep->horizon_ns != SB_NEVER)
        return true;
    SB_EACH (since_ns, sweep->open_since_ns)
        if (op->entered_ns <= *since_ns && *since_ns <= last_ns)
            return true;
    return false;
}

static bool retire(struct sb_op *op, void *data)
{
    struct sweep *sweep = data;
    struct sb_pass *pass = sweep->pass;
    bool is_surplus = sweep->excess > 0;
    sweep->excess -= is_surplus;
    bool is_lost = is_surplus || (op->given_up && op->earliest_ns < sweep->horizon_ns);
    if (!sb_op_is_bounded(op) && is_lost && (op->returned_ns || !op->source))
        op->latest_ns = sb_max(op->earliest_ns, op->from_ns);
    if (!sb_op_is_bounded(op) || (op->source && !op->returned_ns) ||
        (!is_surplus && is_needed(sweep, op))) {
        if (op->source && sweep->horizon_ns != SB_NEVER)
            sweep->first_kept_ns = sb_min(sweep->first_kept_ns, op->entered_ns);
        return false;
    }
    sb_resolve(&pass->timeline, &pass->usual, op);
    sb_rules_take_op(pass, op);
    sb_observe_retirement(pass, op);
    if (op->source) {
        uint32_t context = pass->definitions->streams.items[op->stream].context;
        sb_devices_add(&pass->devices, &pass->names, context, op);
        sb_job_add_op(sweep->job, pass->totals->process, op);
    }
    return true;
}

/* Lets go of all that no call still to be blamed can have waited for. */
static void forget_past(struct sb_pass *pass, struct sb_job *job, bool is_last)
{
    struct sweep sweep = {
        .pass = pass,
        .job = job,
        .horizon_ns = is_last ? SB_NEVER : pass->now_ns,
        .excess = sb_less(pass->timeline.ops.count, MAX_OPS),
        .first_kept_ns = SB_NEVER,
    };
    SB_EACH (call, pass->window)
        sweep.horizon_ns = sb_min(sweep.horizon_ns, call->entry.entry_ns);
    SB_EACH (thread, pass->threads)
        if (thread->is_open && !is_last)
            *SB_APPEND(sweep.open_since_ns) = thread->open.entry.entry_ns;
    sb_timeline_sweep(&pass->timeline, retire, &sweep);
    free(sweep.open_since_ns.items);
    sb_devices_count(&pass->devices, &pass->names, &job->idle_index, sweep.first_kept_ns);

    merge_migrations(pass, sweep.horizon_ns);
    size_t kept = 0;
    SB_EACH (call, pass->long_calls)
        if (call->return_ns >= sweep.horizon_ns)
            pass->long_calls.items[kept++] = *call;
    pass->long_calls.count = kept;
}

static void blame(struct sb_pass *pass, size_t count)
{
    if (!count)
        return;
    struct sb_call *calls = pass->window.items;
    for (size_t i = 0; i < count; i++) {
        /* The runtime's own clean-up at exit finds the driver already shut down. */
        if (calls[i].exit.result != SB_RESULT_DEINITIALIZED && !calls[i].is_taken_over)
            sb_blame_call(pass, &calls[i]);
        sb_call_release(&calls[i]);
    }
    pass->window.count -= count;
    pass->studied -= count;
    pass->blamed_count += count;
    memmove(calls, calls + count, pass->window.count * sizeof *calls);
}

static void advance_window(struct sb_pass *pass, struct sb_job *job)
{
    size_t count = pass->window.count;
    size_t limit = pass->takes_spans ? CUPTI_WINDOW_CALLS : WINDOW_CALLS;
    if (count < limit && (pass->timeline.span_count < MAX_SPANS || count < 64))
        return;
    study(pass, count - count / 4);
    blame(pass, count / 2);
    forget_past(pass, job, false);
}

/* Calls that cross the chosen times count whole, so the time that is covered takes them in. */
static uint64_t covered_ns(struct sb_pass *pass)
{
    if (pass->names.options->range)
        return pass->range_ns;
    uint64_t from_ns = pass->from_ns;
    uint64_t to_ns = pass->to_ns;
    for (uint32_t id = 1; id < pass->threads.count; id++) {
        const struct sb_thread_state *thread = &pass->threads.items[id];
        if (!thread->last_counted_ns || sb_totals_thread(pass->totals, id)->background)
            continue;
        from_ns = sb_min(from_ns, thread->first_counted_ns);
        to_ns = sb_max(to_ns, thread->last_counted_ns);
    }
    uint64_t start_ns = pass->definitions->process.start_ns;
    uint64_t chosen_ns = sb_overlap(start_ns, pass->now_ns, pass->from_ns, pass->to_ns);
    uint64_t ns = sb_overlap(start_ns, pass->now_ns, from_ns, to_ns);
    if (ns > chosen_ns + chosen_ns / 10)
        sb_add_note(pass->names.result, SB_LEVEL_HINT, "span-widened",
                    "Calls count whole, so the chosen time was widened to take in those that "
                    "cross its ends.");
    return ns;
}

static void finish(struct sb_pass *pass, struct sb_job *job)
{
    study(pass, pass->window.count);
    blame(pass, pass->window.count);
    SB_EACH (thread, pass->threads)
        sb_end_grouping(pass, thread);
    sb_find_background_threads(pass);
    sb_list_unfinished(pass);
    SB_EACH (thread, pass->threads)
        if (thread->is_open)
            sb_call_release(&thread->open);
    forget_past(pass, job, true);
    pass->process->covered_ns = covered_ns(pass);
    sb_totals_end_process(pass->totals, &pass->names);
    sb_devices_finish(&pass->devices, pass->process);

    pass->process->wall_ns = sb_less(pass->now_ns, pass->definitions->process.start_ns);
    sb_rules_end_process(pass);
    sb_observe_end(pass);
}

static void take_note(struct sb_pass *pass, const struct sb_note_record *note)
{
    if (note->kind == SB_NOTE_CUPTI_ACTIVE || note->kind == SB_NOTE_CUPTI_TAKEN)
        pass->cupti_traces = note->kind == SB_NOTE_CUPTI_ACTIVE;
    bool is_about_cupti = note->kind >= SB_NOTE_CUPTI_ACTIVE && note->kind <= SB_NOTE_SPANS_DROPPED;
    if (is_about_cupti && pass->names.options->marks_only)
        return;
    if (note->kind == SB_NOTE_CUPTI_ACTIVE || note->kind == SB_NOTE_CUPTI_TAKEN)
        pass->process->cupti = pass->takes_spans = note->kind == SB_NOTE_CUPTI_ACTIVE;
    sb_note_record(&pass->names, note);
}

static void add_overhead(struct sb_pass *pass, uint32_t thread, const union sb_record *record)
{
    uint32_t range = pass->threads.items[thread].open.entry.range;
    if (sb_pass_selects(pass, range, pass->now_ns, pass->now_ns))
        pass->process->overhead_ns +=
            sb_record_overhead_ns(pass->definitions, record, pass->cupti_traces);
}

static void take(struct sb_pass *pass, const union sb_record *record)
{
    pass->now_ns = sb_max(pass->now_ns, sb_record_time(record));
    sb_watch_for_ending(pass, record);
    switch (record->header.type) {
    case SB_RECORD_CALL:
        sb_take_call(pass, &record->call);
        add_overhead(pass, record->call.thread, record);
        break;
    case SB_RECORD_RETURN:
        sb_take_return(pass, &record->returned);
        add_overhead(pass, record->returned.thread, record);
        break;
    case SB_RECORD_PROGRESS:
        sb_timeline_progress(&pass->timeline, &record->progress);
        break;
    case SB_RECORD_SPAN:
        if (pass->takes_spans)
            sb_take_span(pass, &record->span);
        break;
    case SB_RECORD_NOTE:
        take_note(pass, &record->note);
        break;
    case SB_RECORD_STREAM_END:
        sb_timeline_end_stream(&pass->timeline, record->stream_end.stream);
        break;
    case SB_RECORD_END:
        pass->end = record->end;
        break;
    default:
        break;
    }
    sb_rules_take_record(pass, record);
}

struct sb_process sb_identify_process(const struct sb_definitions *definitions,
                                      struct sb_result *result)
{
    const struct sb_process_record *record = &definitions->process;
    return (struct sb_process){
        .pid = record->pid,
        .host = sb_intern(&result->strings, sb_string(definitions, record->host_string)),
        .rank = record->rank < 0 ? -1 : record->rank,
        .command = sb_intern(&result->strings, sb_string(definitions, record->command_string)),
        .start_ns = record->start_ns,
    };
}

static void choose_times(struct sb_pass *pass, const struct sb_head_header *head, uint64_t from_ns)
{
    const struct sb_analysis_options *options = pass->names.options;
    uint64_t start_ns = pass->process->start_ns;
    pass->from_ns = from_ns;
    pass->to_ns = options->to_ns ? start_ns + sb_min(options->to_ns, SB_MAX_TIME_NS) : SB_NEVER;
    if (head && pass->from_ns < head->kept_from_ns) {
        pass->from_ns = head->kept_from_ns;
        pass->process->dropped_ns = sb_max(sb_less(head->kept_from_ns, start_ns), 1);
    }
}

struct sb_pass *sb_pass_begin(const struct sb_reader *reader,
                              const struct sb_analysis_options *options, uint64_t from_ns,
                              struct sb_tallies *tallies)
{
    struct sb_result *result = tallies->result;
    struct sb_pass *pass = sb_allocate(sizeof *pass);
    pass->definitions = pass->timeline.definitions = sb_reader_definitions(reader);
    pass->names =
        (struct sb_names){.definitions = pass->definitions, .options = options, .result = result};
    pass->totals = sb_allocate(sizeof *pass->totals);
    *pass->totals = (struct sb_totals){
        .result = result, .tallies = tallies, .process = result->processes.count};
    pass->process = SB_APPEND(result->processes);
    *pass->process = sb_identify_process(pass->definitions, result);
    pass->now_ns = pass->process->start_ns;
    choose_times(pass, sb_reader_head(reader), from_ns);
    sb_rules_begin_process(pass);
    sb_observe_begin(pass);
    return pass;
}

static void resume(struct sb_pass *pass)
{
    pass->process = &pass->totals->result->processes.items[pass->totals->process];
}

int sb_pass_read(struct sb_pass *pass, struct sb_reader *reader, struct sb_job *job,
                 struct sb_error *error)
{
    resume(pass);
    union sb_record record;
    int status = 0;
    while ((status = sb_reader_next(reader, &record, error)) > 0) {
        take(pass, &record);
        advance_window(pass, job);
    }
    return status;
}

void sb_pass_end(struct sb_pass *pass, const struct sb_reader *reader, struct sb_job *job)
{
    resume(pass);
    finish(pass, job);
    const struct sb_end_record *end = pass->end.header.type ? &pass->end : NULL;
    bool cut_off = sb_reader_was_cut_off(reader);
    pass->process->complete = end && !end->error && !cut_off;
    pass->process->reached_max_size = end && end->error == SB_END_AT_MAX_SIZE;
    sb_note_process(&pass->names, end, cut_off);
    sb_note_unseen_waits(&pass->names, pass->process);

    sb_timeline_free(&pass->timeline);
    sb_usual_free(&pass->usual);
    sb_names_free(&pass->names);
    free(pass->threads.items);
    free(pass->window.items);
    free(pass->long_calls.items);
    free(pass->migrations.items);
    free(pass->totals);
    free(pass);
}
