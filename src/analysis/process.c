#include "analysis/process.h"

#include "analysis/blame/observing.h"
#include "analysis/findings/registry.h"
#include "analysis/grouping.h"
#include "analysis/input/overhead.h"
#include "analysis/summaries/background.h"
#include "analysis/summaries/notes.h"
#include "analysis/summaries/waiting.h"
#include "analysis/timeline/calls.h"
#include "analysis/timeline/range_tracker.h"
#include "analysis/window.h"
#include "command_line/secrets.h"

#include <stdlib.h>

/* Calls that cross the chosen times count whole, so the time that is covered takes them in. */
static uint64_t covered_ns(struct sb_pass *pass)
{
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
    sb_window_blame_all(pass);
    SB_EACH (thread, pass->threads)
        sb_end_grouping(pass, thread);
    sb_find_background_threads(pass);
    sb_list_unfinished(pass);
    SB_EACH (thread, pass->threads)
        if (thread->is_open)
            sb_call_release(&thread->open);
    sb_window_forget_all(pass, job);
    uint64_t range_ns = sb_ranges_end(pass);
    pass->process->covered_ns = pass->names.options->range ? range_ns : covered_ns(pass);
    sb_totals_end_process(pass->totals, &pass->names);
    sb_devices_finish(&pass->devices, pass->process);

    pass->process->wall_ns = sb_minus_or_zero(pass->now_ns, pass->definitions->process.start_ns);
    sb_rules_end_process(pass);
    sb_observe_end(pass);
}

static void take_note(struct sb_pass *pass, const struct sb_note_record *note)
{
    if (note->kind == SB_NOTE_CUPTI_ACTIVE || note->kind == SB_NOTE_CUPTI_TAKEN)
        pass->cupti_traces = note->kind == SB_NOTE_CUPTI_ACTIVE;
    bool is_about_cupti =
        note->kind >= SB_NOTE_CUPTI_ACTIVE && note->kind <= SB_NOTE_ACTIVITIES_DROPPED;
    if (is_about_cupti && pass->names.options->marks_only)
        return;
    if (note->kind == SB_NOTE_CUPTI_ACTIVE || note->kind == SB_NOTE_CUPTI_TAKEN)
        pass->process->cupti = pass->takes_activities = note->kind == SB_NOTE_CUPTI_ACTIVE;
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
    sb_watch_for_exit(pass, record);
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
    case SB_RECORD_ACTIVITY:
        if (pass->takes_activities)
            sb_take_activity(pass, &record->activity);
        break;
    case SB_RECORD_RANGE_BEGIN:
    case SB_RECORD_RANGE_END:
        sb_ranges_take_record(pass, record);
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
    const char *command = sb_string(definitions, record->command_string);
    /* Format 1 has the secrets still in it. */
    if (command && !record->program_string)
        command = sb_intern_and_free(&result->strings, sb_allocated(sb_hide_in_joined(command)));
    return (struct sb_process){
        .pid = record->pid,
        .host = sb_intern(&result->strings, sb_string(definitions, record->host_string)),
        .rank = record->rank < 0 ? -1 : record->rank,
        .command = sb_intern(&result->strings, command),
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
        pass->process->dropped_ns = sb_max(sb_minus_or_zero(head->kept_from_ns, start_ns), 1);
    }
}

struct sb_pass *sb_pass_begin(const struct sb_reader *reader,
                              const struct sb_analysis_options *options, uint64_t from_ns,
                              struct sb_tallies *tallies)
{
    struct sb_result *result = tallies->result;
    struct sb_pass *pass = sb_allocate(sizeof *pass);
    pass->definitions = pass->timeline.definitions = sb_reader_definitions(reader);
    pass->names = (struct sb_names){
        .definitions = pass->definitions,
        .options = options,
        .result = result,
        .labels = {.strings = &result->strings, .wanted = options->range},
        .job_paths = &tallies->range_paths,
    };
    pass->totals = sb_allocate(sizeof *pass->totals);
    *pass->totals = (struct sb_totals){
        .result = result, .tallies = tallies, .process = result->processes.count};
    pass->process = SB_APPEND(result->processes);
    *pass->process = sb_identify_process(pass->definitions, result);
    pass->now_ns = pass->process->start_ns;
    choose_times(pass, sb_reader_head(reader), from_ns);
    sb_ranges_begin(pass);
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
        sb_window_advance(pass, job);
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

    sb_loading_free(&pass->loading);
    sb_timeline_free(&pass->timeline);
    sb_baselines_free(&pass->baselines);
    sb_names_free(&pass->names);
    free(pass->threads.items);
    free(pass->window.items);
    free(pass->long_calls.items);
    free(pass->migrations.items);
    free(pass->totals);
    free(pass);
}
