#include "analysis/analysis.h"

#include "analysis/blame/observing.h"
#include "analysis/findings/registry.h"
#include "analysis/kernels/table.h"
#include "analysis/partial/absent.h"
#include "analysis/partial/merge.h"
#include "analysis/process.h"
#include "analysis/steps/job_steps.h"
#include "analysis/summaries/coverage.h"
#include "analysis/summaries/notes.h"
#include "analysis/summaries/range_totals.h"
#include "analysis/summaries/ranking.h"
#include "analysis/verdict/verdict.h"
#include "analysis/workers.h"
#include "support/text.h"

#include <errno.h>
#include <stdlib.h>

/* The steps that need all of a job's processes. */
static void conclude(struct sb_job_state *state, const struct sb_analysis_options *options,
                     uint64_t behind_ns)
{
    struct sb_result *result = state->tallies.result;
    sb_finish_steps(&state->job.steps, options->step, result);
    sb_job_finish(&state->job, result);
    sb_settle_ranges(&state->tallies, options->range);
    sb_rank_result(&state->tallies);
    sb_rank_idle_lines(result);
    sb_rules_finish(result, options, &state->nominees);
    sb_make_kernel_table(&state->job.kernels, result);
    sb_settle_finding_ranges(&state->tallies);
    sb_symbols_sources(result->symbols, &result->sources);
    sb_note_coverage(result, options);
    if (behind_ns)
        sb_note_summary_behind(result, behind_ns);
    sb_note_result(result, options);
    sb_decide_verdict(result);
}

struct sb_analysis *sb_analysis_open(const struct sb_analysis_options *options)
{
    struct sb_analysis *analysis = sb_allocate(sizeof *analysis);
    analysis->options = *options;
    analysis->symbols = sb_symbols_open(&options->symbols);
    for (size_t i = 0; i < options->folder_count; i++)
        sb_symbols_load(analysis->symbols, options->folders[i]);
    return analysis;
}

static bool is_wanted(const struct sb_analysis_options *options,
                      const struct sb_process_files *files)
{
    struct sb_reader *reader = NULL;
    if (!options->only_pid)
        return true;
    if (sb_reader_open(files, &reader, &(struct sb_error){0}) < 0)
        return false;
    const struct sb_definitions *definitions = sb_reader_definitions(reader);
    const char *host = sb_string(definitions, definitions->process.host_string);
    bool is_it = definitions->process.pid == options->only_pid &&
                 (!host || !options->only_host || strcmp(host, options->only_host) == 0);
    sb_reader_close(reader);
    return is_it;
}

static sb_process_list list_unread(struct sb_analysis *analysis,
                                   const struct sb_process_files *processes, size_t count)
{
    sb_process_list unread = {0};
    for (size_t i = 0; i < count; i++)
        if (!sb_partials_find(&analysis->partials, sb_file_name(processes[i].prefix)) &&
            is_wanted(&analysis->options, &processes[i]))
            *SB_APPEND(unread) = processes[i];
    return unread;
}

void sb_analysis_read(struct sb_analysis *analysis, const struct sb_process_files *processes,
                      size_t process_count)
{
    sb_process_list unread = list_unread(analysis, processes, process_count);
    sb_read_processes(unread, &analysis->options, analysis->symbols, &analysis->partials,
                      (struct sb_arrival_hook){0});
    free(unread.items);
}

/* Merging cannot be shared out, so it goes on while later ranks are still being read. */
struct merging {
    struct sb_partials *partials;
    struct sb_partials order; /* who is to come, by rank */
    size_t next;
    struct sb_merge_index index;
    struct sb_job_state state;
};

/* Also sorts `unread`, and takes out those whose first record cannot be read. */
static void settle_order(struct merging *merging, sb_process_list *unread)
{
    struct sb_partials *order = &merging->order;
    SB_EACH (partial, merging->partials->processes) {
        struct sb_packed_partial identity = *partial;
        identity.packed = (sb_bytes){0};
        sb_partials_add(order, identity);
    }
    SB_EACH (files, *unread)
        sb_read_identity(files, order, merging->partials);
    sb_partials_sort(order);
    sb_process_list placed = {0};
    SB_EACH (files, *unread) {
        struct sb_packed_partial *identity = sb_partials_find(order, sb_file_name(files->prefix));
        if (identity)
            *SB_ITEM_AT(placed, (size_t)(identity - order->processes.items)) = *files;
    }
    unread->count = 0;
    SB_EACH (files, placed)
        if (files->prefix)
            *SB_APPEND(*unread) = *files;
    free(placed.items);
}

static void merge_those_due(void *data)
{
    struct merging *merging = data;
    for (; merging->next < merging->order.processes.count; merging->next++) {
        struct sb_packed_partial *partial =
            sb_partials_find(merging->partials, merging->order.processes.items[merging->next].name);
        if (!partial)
            return;
        if (!partial->status &&
            !sb_merge_partial(&merging->index, &merging->state, &partial->packed)) {
            partial->status = -EBADMSG;
            partial->problem = sb_intern_format(&merging->partials->strings,
                                                "the totals of %s are damaged", partial->name);
        }
        free(partial->packed.items);
        partial->packed = (sb_bytes){0};
    }
}

static void meet(const struct sb_analysis_options *options, const struct sb_process_files *files,
                 struct sb_result *result)
{
    struct sb_reader *reader = NULL;
    if (sb_reader_open(files, &reader, &(struct sb_error){0}) < 0)
        return;
    struct sb_process identity = sb_identify_process(sb_reader_definitions(reader), result);
    sb_observe_meeting(options, &identity);
    sb_reader_close(reader);
}

/* An observer meets all processes first, and is then told of one after another. */
static void read_observed(struct sb_analysis *analysis, sb_process_list processes,
                          struct sb_result *result)
{
    struct sb_reading_progress progress = {0};
    SB_EACH (files, processes) {
        meet(&analysis->options, files, result);
        progress.total += files->segment_count;
    }
    SB_EACH (files, processes) {
        struct sb_process_reading *reading =
            sb_reading_open(files->prefix, &analysis->options, analysis->symbols);
        sb_reading_share_names(reading, result);
        sb_reading_finish(reading, files->segment_count, &progress, &analysis->partials);
    }
}

static struct sb_job_state read_and_merge(struct sb_analysis *analysis, sb_process_list *unread)
{
    const struct sb_analysis_options *options = &analysis->options;
    if (unread->count == 1 && !analysis->partials.processes.count && !options->observer)
        return sb_reading_finish_alone(
            sb_reading_open(unread->items->prefix, options, analysis->symbols),
            unread->items->segment_count,
            &(struct sb_reading_progress){.total = unread->items->segment_count},
            &analysis->partials);
    struct merging merging = {&analysis->partials, .state = sb_job_state_begin(analysis->symbols)};
    settle_order(&merging, unread);
    if (options->observer)
        read_observed(analysis, *unread, merging.state.tallies.result);
    else
        sb_read_processes(*unread, options, analysis->symbols, &analysis->partials,
                          (struct sb_arrival_hook){merge_those_due, &merging});
    merge_those_due(&merging);
    sb_merge_index_free(&merging.index);
    sb_partials_free(&merging.order);
    sb_partials_sort(&analysis->partials);
    return merging.state;
}

/* Segments that were dropped while they were being read are no damage: the caller tries again. */
static int find_failure(const struct sb_partials *partials, struct sb_error *error)
{
    const struct sb_packed_partial *failed = NULL;
    bool has_any = false;
    SB_EACH (partial, partials->processes) {
        if (partial->status == -ESTALE)
            return sb_fail(error, ESTALE, "%s", partial->problem);
        has_any |= !partial->status;
        if (!failed || failed->status == -ENODATA)
            failed = partial;
    }
    return has_any || !failed ? 0 : sb_fail(error, -failed->status, "%s", failed->problem);
}

void sb_analysis_gather_symbols(struct sb_analysis *analysis)
{
    SB_EACH (exported, analysis->partials.symbols)
        sb_symbols_import(analysis->symbols, *exported);
    analysis->partials.symbols.count = 0;
    sb_index_clear(&analysis->partials.known_symbols);
}

static void take_remarks(struct sb_analysis *analysis, struct sb_result *result)
{
    sb_analysis_gather_symbols(analysis);
    SB_EACH (note, analysis->partials.notes)
        sb_add_note(result, note->level, sb_intern(&result->strings, note->id), "%s", note->text);
    sb_note_absent_processes(result, &analysis->partials);
}

static uint64_t most_behind_ns(const struct sb_partials *partials)
{
    uint64_t ns = 0;
    SB_EACH (partial, partials->processes)
        ns = sb_max(ns, partial->behind_ns);
    return ns;
}

int sb_analysis_finish(struct sb_analysis *analysis, const struct sb_process_files *processes,
                       size_t process_count, struct sb_result **out, struct sb_error *error)
{
    sb_process_list unread = list_unread(analysis, processes, process_count);
    struct sb_job_state state = read_and_merge(analysis, &unread);
    free(unread.items);
    int status = find_failure(&analysis->partials, error);
    if (!status) {
        take_remarks(analysis, state.tallies.result);
        conclude(&state, &analysis->options, most_behind_ns(&analysis->partials));
        *out = state.tallies.result;
        state.tallies.result = NULL;
        analysis->symbols = NULL;
    }
    sb_job_state_free(&state);
    sb_analysis_close(analysis);
    return status;
}

void sb_analysis_close(struct sb_analysis *analysis)
{
    if (!analysis)
        return;
    sb_partials_free(&analysis->partials);
    sb_symbols_close(analysis->symbols);
    free(analysis);
}

int sb_analyse(const struct sb_process_files *processes, size_t process_count,
               const struct sb_analysis_options *options, struct sb_result **out,
               struct sb_error *error)
{
    return sb_analysis_finish(sb_analysis_open(options), processes, process_count, out, error);
}
