#include "analysis/process.h"

#include "analysis/summaries/background.h"
#include "analysis/summaries/notes.h"
#include "analysis/timeline/calls.h"
#include "analysis/timeline/carried.h"
#include "analysis/timeline/marks.h"
#include "analysis/window.h"
#include "command_line/secrets.h"

#include <stdlib.h>

/* Calls that cross the chosen times count whole, so the time that is covered takes them in. */
static uint64_t covered_ns(struct sb_pass *pass)
{
    uint64_t from_ns = pass->input.from_ns;
    uint64_t to_ns = pass->input.to_ns;
    for (uint32_t id = 1; id < pass->grouping.threads.count; id++) {
        const struct sb_grouped_thread *thread = &pass->grouping.threads.items[id];
        if (!thread->last_counted_ns || sb_totals_thread(&pass->totals, id)->background)
            continue;
        from_ns = sb_min(from_ns, thread->first_counted_ns);
        to_ns = sb_max(to_ns, thread->last_counted_ns);
    }
    uint64_t start_ns = pass->input.definitions->process.start_ns;
    uint64_t chosen_ns =
        sb_overlap(start_ns, pass->input.now_ns, pass->input.from_ns, pass->input.to_ns);
    uint64_t ns = sb_overlap(start_ns, pass->input.now_ns, from_ns, to_ns);
    if (ns > chosen_ns + chosen_ns / 10)
        sb_add_note(pass->input.result, SB_LEVEL_HINT, "span-widened",
                    "Calls count whole, so the chosen time was widened to take in those that "
                    "cross its ends.");
    return ns;
}

static void finish(struct sb_pass *pass)
{
    sb_window_blame_all(pass);
    sb_end_grouping(&pass->grouping);
    sb_find_background_threads(&pass->tracker, &pass->totals);
    sb_list_unfinished(&pass->exit);
    SB_EACH (thread, pass->tracker.threads)
        if (thread->is_open)
            sb_call_release(&thread->open);
    sb_window_forget_all(pass);
    sb_rank_pass_end(pass->rank, &pass->job->accounts);
    uint64_t range_ns = sb_ranges_end(pass->ranges);
    pass->input.process->covered_ns = pass->input.options->range ? range_ns : covered_ns(pass);
    if (!sb_idling_end(pass->idling, &pass->job->idle_lines))
        sb_note_unseen_waits(&pass->input, pass->input.process);
    sb_totals_end_process(&pass->totals, &pass->input);
    sb_stepping_end(pass->stepping, &pass->job->steps);
    sb_devices_finish(&pass->devices, pass->input.process);

    pass->input.process->wall_ns =
        sb_minus_or_zero(pass->input.now_ns, pass->input.definitions->process.start_ns);
    sb_rules_end_process(pass->rules);
    sb_observe_end(pass->observing);
}

static void take_note(struct sb_pass *pass, const struct sb_note_record *note)
{
    if (note->kind == SB_NOTE_CUPTI_ACTIVE || note->kind == SB_NOTE_CUPTI_TAKEN)
        pass->cupti_traces = note->kind == SB_NOTE_CUPTI_ACTIVE;
    bool is_about_cupti =
        note->kind >= SB_NOTE_CUPTI_ACTIVE && note->kind <= SB_NOTE_ACTIVITIES_DROPPED;
    if (is_about_cupti && pass->input.options->marks_only)
        return;
    if (note->kind == SB_NOTE_CUPTI_ACTIVE || note->kind == SB_NOTE_CUPTI_TAKEN)
        pass->input.process->cupti = pass->takes_activities = note->kind == SB_NOTE_CUPTI_ACTIVE;
    sb_note_record(&pass->input, note);
}

static void add_overhead(struct sb_pass *pass, uint32_t thread, const union sb_record *record)
{
    uint32_t range = SB_ITEM_AT(pass->tracker.threads, thread)->open.entry.range;
    bool is_selected =
        sb_filters_select(&pass->input, range, pass->input.now_ns, pass->input.now_ns);
    sb_add_time_of(&pass->added, &pass->input, thread, record, is_selected, pass->cupti_traces);
}

static void take(struct sb_pass *pass, const union sb_record *record)
{
    pass->input.now_ns = sb_max(pass->input.now_ns, sb_record_time(record));
    sb_watch_for_exit(&pass->exit, record);
    switch (record->header.type) {
    case SB_RECORD_CALL:
        sb_take_call(&pass->tracker, pass->ranges, &record->call);
        add_overhead(pass, record->call.thread, record);
        break;
    case SB_RECORD_RETURN:
        sb_take_return(&pass->tracker, pass->ranges, &record->returned);
        add_overhead(pass, record->returned.thread, record);
        break;
    case SB_RECORD_PROGRESS:
        sb_take_progress(&pass->tracker, &record->progress, pass->takes_activities);
        sb_added_time_progress(&pass->added, &record->progress);
        break;
    case SB_RECORD_LATE_MARK:
        sb_take_late_mark(&pass->tracker.timeline, &record->late_mark);
        add_overhead(pass, pass->added.latest_thread, record);
        break;
    case SB_RECORD_ACTIVITY:
        if (pass->takes_activities)
            sb_take_activity(&pass->tracker, &record->activity);
        break;
    case SB_RECORD_RANGE_BEGIN:
    case SB_RECORD_RANGE_END:
        sb_ranges_take_record(pass->ranges, record);
        break;
    case SB_RECORD_NOTE:
        take_note(pass, &record->note);
        break;
    case SB_RECORD_NCCL_LAUNCH:
        sb_take_nccl_launch(&pass->tracker, &record->nccl);
        break;
    case SB_RECORD_STREAM_END:
        sb_timeline_end_stream(&pass->tracker.timeline, record->stream_end.stream);
        break;
    default:
        break;
    }
    sb_idling_take_record(pass->idling, record);
    sb_stepping_take_record(pass->stepping, record);
    sb_rules_take_record(pass->rules, record);
    sb_rank_pass_take_record(pass->rank, record);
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

static void choose_times(struct sb_pass *pass, const struct sb_checkpoint_header *checkpoint,
                         uint64_t from_ns)
{
    const struct sb_analysis_options *options = pass->input.options;
    uint64_t start_ns = pass->input.process->start_ns;
    pass->input.from_ns = from_ns;
    pass->input.to_ns =
        options->to_ns ? start_ns + sb_min(options->to_ns, SB_MAX_TIME_NS) : SB_NEVER;
    if (checkpoint && pass->input.from_ns < checkpoint->kept_from_ns) {
        pass->input.from_ns = checkpoint->kept_from_ns;
        pass->input.process->dropped_ns =
            sb_max(sb_minus_or_zero(checkpoint->kept_from_ns, start_ns), 1);
    }
}

static void begin_stages(struct sb_pass *pass, struct sb_tallies *tallies,
                         struct sb_nominees *nominees, bool had_calls)
{
    struct sb_input *input = &pass->input;
    struct sb_tracker *tracker = &pass->tracker;
    pass->ranges = sb_ranges_begin(input);
    *tracker = (struct sb_tracker){.input = input, .timeline.definitions = input->definitions};
    pass->totals = (struct sb_totals){
        .result = input->result, .tallies = tallies, .process = input->process_index};
    pass->exit = (struct sb_exit_watch){
        .tracker = tracker, .totals = &pass->totals, .faults.tracker = tracker};
    pass->rules = sb_rules_begin_process(tracker, &pass->exit.faults.fault, nominees);
    pass->observing = sb_observe_begin(tracker);
    pass->idling = sb_idling_begin(tracker, pass->ranges, pass->observing, had_calls);
    pass->stepping = sb_stepping_begin(tracker);
    sb_idling_report_to(pass->idling, sb_stepping_take_idle, pass->stepping);
    pass->rank = sb_rank_pass_begin(tracker);
    pass->grouping = (struct sb_call_grouping){.tracker = tracker,
                                               .totals = &pass->totals,
                                               .rules = pass->rules,
                                               .rank = pass->rank,
                                               .observing = pass->observing,
                                               .stepping = pass->stepping,
                                               .idling = pass->idling};
}

struct sb_pass *sb_pass_begin(const struct sb_reader *reader,
                              const struct sb_analysis_options *options, uint64_t from_ns,
                              struct sb_job_state *partial)
{
    struct sb_result *result = partial->tallies.result;
    struct sb_pass *pass = sb_allocate(sizeof *pass);
    struct sb_input *input = &pass->input;
    *input = (struct sb_input){
        .definitions = sb_reader_definitions(reader),
        .options = options,
        .result = result,
        .process_index = result->processes.count,
        .names = {.labels = {.strings = &result->strings, .wanted = options->range},
                  .job_paths = &partial->tallies.range_paths},
    };
    input->process = SB_APPEND(result->processes);
    *input->process = sb_identify_process(input->definitions, result);
    input->now_ns = input->process->start_ns;
    const struct sb_checkpoint_header *checkpoint = sb_reader_checkpoint(reader);
    choose_times(pass, checkpoint, from_ns);
    pass->job = &partial->job;
    begin_stages(pass, &partial->tallies, &partial->nominees,
                 checkpoint && checkpoint->calls_before);
    return pass;
}

static void resume(struct sb_pass *pass)
{
    pass->input.process = &pass->input.result->processes.items[pass->input.process_index];
}

int sb_pass_read(struct sb_pass *pass, struct sb_reader *reader, struct sb_error *error)
{
    resume(pass);
    union sb_record record;
    int status = 0;
    while ((status = sb_reader_next(reader, &record, error)) > 0) {
        take(pass, &record);
        sb_window_advance(pass);
    }
    return status;
}

void sb_pass_end(struct sb_pass *pass, const struct sb_reader *reader)
{
    resume(pass);
    sb_group_pending_launches(&pass->tracker);
    finish(pass);
    const struct sb_end_record *end = pass->exit.end.header.type ? &pass->exit.end : NULL;
    bool cut_off = sb_reader_was_cut_off(reader);
    pass->input.process->complete = end && !end->error && !cut_off;
    pass->input.process->reached_max_size = end && end->error == SB_END_AT_MAX_SIZE;
    sb_note_process(&pass->input, end, cut_off);

    sb_tracker_free(&pass->tracker);
    sb_names_free(&pass->input);
    free(pass->added.threads.items);
    free(pass->grouping.threads.items);
    free(pass);
}
