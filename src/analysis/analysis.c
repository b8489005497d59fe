#include "analysis/analysis.h"

#include "analysis/blame/observing.h"
#include "analysis/findings/registry.h"
#include "analysis/job/process_order.h"
#include "analysis/process.h"
#include "analysis/summaries/coverage.h"
#include "analysis/summaries/notes.h"
#include "analysis/summaries/range_totals.h"
#include "analysis/summaries/ranking.h"
#include "analysis/verdict/verdict.h"

#include <errno.h>
#include <stdlib.h>

struct member {
    const char *prefix; /* interned */
    uint32_t segment_count;
    uint32_t segments_read;
    struct sb_process identity;
    struct sb_reader *reader; /* with the pass, only while the process is being read */
    struct sb_pass *pass;
    bool ended;
};

struct sb_analysis {
    struct sb_analysis_options options;
    struct sb_result *result;
    struct sb_job_state shared;
    SB_LIST(struct member) members;
    struct sb_index member_index;
    uint64_t segments_to_read; /* for progress; 0 until the analysis is being finished */
    uint64_t segments_read;
};

struct sb_analysis *sb_analysis_open(const struct sb_analysis_options *options)
{
    struct sb_analysis *analysis = sb_allocate(sizeof *analysis);
    analysis->options = *options;
    analysis->result = analysis->shared.tallies.result = sb_allocate(sizeof *analysis->result);
    analysis->result->symbols = sb_symbols_open(&options->symbols);
    for (size_t i = 0; i < options->folder_count; i++)
        sb_symbols_load(analysis->result->symbols, options->folders[i]);
    return analysis;
}

static void count_segments(struct sb_analysis *analysis, struct member *member, uint32_t read)
{
    analysis->segments_read += sb_minus_or_zero(read, member->segments_read);
    member->segments_read = (uint32_t)sb_max(member->segments_read, read);
    if (analysis->options.show_progress && analysis->segments_to_read)
        analysis->options.show_progress(sb_min(analysis->segments_read, analysis->segments_to_read),
                                        analysis->segments_to_read);
}

/* The address holds until another process is met. */
static int meet(struct sb_analysis *analysis, const struct sb_process_files *files,
                struct member **out, struct sb_error *error)
{
    const char *prefix = sb_intern(&analysis->result->strings, files->prefix);
    size_t number = analysis->members.count;
    if (!sb_index_find(&analysis->member_index, SB_KEY(SB_WORD(prefix)), &number)) {
        struct sb_reader *reader = NULL;
        int status = sb_reader_open(files, &reader, error);
        if (status)
            return status;
        const struct sb_checkpoint_header *checkpoint = sb_reader_checkpoint(reader);
        sb_index_of(&analysis->member_index, SB_KEY(SB_WORD(prefix)), number);
        *SB_APPEND(analysis->members) = (struct member){
            .prefix = prefix,
            .segments_read = checkpoint ? checkpoint->segment.sequence : 0,
            .identity = sb_identify_process(sb_reader_definitions(reader), analysis->result),
        };
        sb_observe_meeting(&analysis->options, &analysis->members.items[number].identity);
        sb_reader_close(reader);
    }
    *out = &analysis->members.items[number];
    (*out)->segment_count = (uint32_t)sb_max((*out)->segment_count, files->segment_count);
    return 0;
}

static void end_member(struct member *member)
{
    if (member->pass)
        sb_pass_end(member->pass, member->reader);
    sb_reader_close(member->reader);
    member->pass = NULL;
    member->reader = NULL;
    member->ended = true;
}

struct skipping {
    struct sb_analysis *analysis;
    struct member *member;
};

static void count_skipped(void *data, uint32_t segments)
{
    struct skipping *skipping = data;
    count_segments(skipping->analysis, skipping->member, segments - 1);
}

static int begin_member(struct sb_analysis *analysis, struct member *member, struct sb_error *error)
{
    const struct sb_analysis_options *options = &analysis->options;
    struct sb_process_files files = {(char *)member->prefix, member->segment_count, NULL};
    uint64_t start_ns = member->identity.start_ns;
    uint64_t from_ns = options->from_ns ? start_ns + sb_min(options->from_ns, SB_MAX_TIME_NS) : 0;
    if (options->last_ns)
        from_ns = sb_max(from_ns, sb_minus_or_zero(sb_last_recorded_ns(&files), options->last_ns));

    struct sb_seek_cache own = {0};
    files.seek_checkpoint = sb_seek(options->seek_cache ? options->seek_cache : &own, &files,
                                    from_ns, count_skipped, &(struct skipping){analysis, member});
    int status = sb_reader_open(&files, &member->reader, error);
    sb_seek_cache_free(&own);
    if (status)
        return status;
    const struct sb_checkpoint_header *checkpoint = sb_reader_checkpoint(member->reader);
    member->segments_read = checkpoint ? checkpoint->segment.sequence : 0;
    member->pass = sb_pass_begin(member->reader, options, from_ns, &analysis->shared);
    return 0;
}

static int read_member(struct sb_analysis *analysis, struct member *member, bool to_end,
                       struct sb_error *error)
{
    if (member->ended)
        return 0;
    int status = member->pass ? 0 : begin_member(analysis, member, error);
    if (status)
        return status;
    while (!status && !sb_reader_has_ended(member->reader) &&
           (to_end || member->segments_read + 1 < member->segment_count)) {
        uint32_t count = member->segments_read + 1;
        sb_reader_allow(member->reader, count, count < member->segment_count);
        status = sb_pass_read(member->pass, member->reader, error);
        count_segments(analysis, member, count);
    }
    sb_reader_rest(member->reader);
    if (to_end)
        end_member(member);
    else if (!status && sb_reader_has_ended(member->reader))
        status = sb_fail(error, EBADMSG, "%s breaks off before its last segment", member->prefix);
    return status;
}

int sb_analysis_advance(struct sb_analysis *analysis, const struct sb_process_files *files,
                        bool has_ended, struct sb_error *error)
{
    struct member *member = NULL;
    int status = meet(analysis, files, &member, error);
    return status ? status : read_member(analysis, member, has_ended, error);
}

static int by_rank(const void *left, const void *right)
{
    return sb_compare_processes(&((const struct member *)left)->identity,
                                &((const struct member *)right)->identity);
}

static int meet_all(struct sb_analysis *analysis, const struct sb_process_files *processes,
                    size_t count, struct sb_error *error)
{
    for (size_t i = 0; i < count; i++) {
        struct member *member = NULL;
        int status = meet(analysis, &processes[i], &member, error);
        if (status == -ENODATA && (analysis->members.count || i + 1 < count))
            sb_add_note(analysis->result, SB_LEVEL_WARNING, "empty-process",
                        "A process was stopped, or its file cut short, before its first record.");
        else if (status)
            return status;
    }
    sb_index_clear(&analysis->member_index);
    SB_SORT(analysis->members, by_rank);
    SB_EACH (member, analysis->members)
        analysis->segments_to_read +=
            sb_minus_or_zero(member->segment_count, member->segments_read);
    analysis->segments_read = 0;
    return 0;
}

int sb_analysis_finish(struct sb_analysis *analysis, const struct sb_process_files *processes,
                       size_t process_count, struct sb_result **out, struct sb_error *error)
{
    struct sb_result *result = analysis->result;
    int status = meet_all(analysis, processes, process_count, error);
    SB_EACH (member, analysis->members)
        if (!status)
            status = read_member(analysis, member, true, error);
    if (!status) {
        size_t *places = sb_order_processes(result, &analysis->shared.job);
        sb_renumber_nominees(&analysis->shared.nominees, places);
        free(places);
        sb_job_finish(&analysis->shared.job, result);
        sb_settle_ranges(&analysis->shared.tallies, analysis->options.range);
        sb_rank_result(&analysis->shared.tallies);
        sb_rank_idle_lines(result);
        sb_rules_finish(result, &analysis->options, &analysis->shared.nominees);
        sb_settle_finding_ranges(&analysis->shared.tallies);
        sb_symbols_sources(result->symbols, &result->sources);
        sb_note_coverage(result);
        sb_note_result(result, &analysis->options);
        sb_decide_verdict(result);
        *out = result;
        analysis->result = NULL;
    }
    sb_analysis_close(analysis);
    return status;
}

void sb_analysis_close(struct sb_analysis *analysis)
{
    if (!analysis)
        return;
    SB_EACH (member, analysis->members)
        end_member(member);
    free(analysis->members.items);
    sb_index_clear(&analysis->member_index);
    sb_job_free(&analysis->shared.job);
    free(analysis->shared.nominees.list.items);
    sb_tallies_free(&analysis->shared.tallies);
    sb_result_free(analysis->result);
    free(analysis);
}

int sb_analyse(const struct sb_process_files *processes, size_t process_count,
               const struct sb_analysis_options *options, struct sb_result **out,
               struct sb_error *error)
{
    return sb_analysis_finish(sb_analysis_open(options), processes, process_count, out, error);
}
