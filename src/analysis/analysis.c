#include "analysis/analysis.h"

#include "analysis/coverage.h"
#include "analysis/findings/rules.h"
#include "analysis/notes.h"
#include "analysis/observing.h"
#include "analysis/process.h"
#include "analysis/process_order.h"
#include "analysis/ranking.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct member {
    const char *prefix; /* interned */
    uint32_t segment_count;
    uint32_t segments_read;
    struct sb_process identity;
    uint64_t end_ns;
    struct sb_reader *reader; /* with the pass, only while the process is being read */
    struct sb_pass *pass;
    bool ended;
};

struct sb_analysis {
    struct sb_analysis_options options;
    struct sb_result *result;
    struct sb_tallies tallies;
    struct sb_job job;
    SB_LIST(struct member) members;
    struct sb_index member_index;
    uint64_t segments_to_read; /* for progress; 0 until the analysis is being finished */
    uint64_t segments_read;
};

const char *sb_narrowing_flag(const struct sb_analysis_options *options)
{
    return options->range                     ? "--range"
           : options->from_ns                 ? "--from"
           : options->to_ns                   ? "--to"
           : options->last_ns                 ? "--last"
           : options->symbols.own_path_count  ? "--own"
           : options->symbols.skip_path_count ? "--skip"
           : options->marks_only              ? "--source"
                                              : NULL;
}

struct sb_analysis *sb_analysis_open(const struct sb_analysis_options *options)
{
    struct sb_analysis *analysis = sb_allocate(sizeof *analysis);
    analysis->options = *options;
    analysis->result = analysis->tallies.result = sb_allocate(sizeof *analysis->result);
    analysis->result->symbols = sb_symbols_open(&options->symbols);
    for (size_t i = 0; i < options->folder_count; i++)
        sb_symbols_load(analysis->result->symbols, options->folders[i]);
    return analysis;
}

static void count_segment(struct sb_analysis *analysis)
{
    if (analysis->options.show_progress && analysis->segments_read < analysis->segments_to_read)
        analysis->options.show_progress(++analysis->segments_read, analysis->segments_to_read);
}

/* Only --last needs to know a recording's end beforehand, and pays for a second reading. */
static int find_end(struct sb_analysis *analysis, struct member *member, struct sb_error *error)
{
    struct sb_process_files files = {(char *)member->prefix, member->segment_count};
    struct sb_reader *reader = NULL;
    int status = sb_reader_open(&files, &reader, error);
    union sb_record record;
    for (uint32_t count = member->segments_read; !status && !sb_reader_has_ended(reader);) {
        count++;
        sb_reader_allow(reader, count, count < member->segment_count);
        while ((status = sb_reader_next(reader, &record, error)) > 0)
            member->end_ns = sb_max(member->end_ns, sb_record_time(&record));
        count_segment(analysis);
    }
    sb_reader_close(reader);
    return status;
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
        const struct sb_head_header *head = sb_reader_head(reader);
        sb_index_of(&analysis->member_index, SB_KEY(SB_WORD(prefix)), number);
        *SB_APPEND(analysis->members) = (struct member){
            .prefix = prefix,
            .segments_read = head ? head->segment.sequence : 0,
            .identity = sb_identify_process(sb_reader_definitions(reader), analysis->result),
        };
        sb_observe_meeting(&analysis->options, &analysis->members.items[number].identity);
        sb_reader_close(reader);
    }
    *out = &analysis->members.items[number];
    (*out)->segment_count = (uint32_t)sb_max((*out)->segment_count, files->segment_count);
    return 0;
}

static void end_member(struct sb_analysis *analysis, struct member *member)
{
    if (member->pass)
        sb_pass_end(member->pass, member->reader, &analysis->job);
    sb_reader_close(member->reader);
    member->pass = NULL;
    member->reader = NULL;
    member->ended = true;
}

static int read_member(struct sb_analysis *analysis, struct member *member, bool to_end,
                       struct sb_error *error)
{
    if (member->ended)
        return 0;
    int status = 0;
    if (!member->pass) {
        struct sb_process_files files = {(char *)member->prefix, member->segment_count};
        if ((status = sb_reader_open(&files, &member->reader, error)))
            return status;
        member->pass =
            sb_pass_begin(member->reader, &analysis->options, member->end_ns, &analysis->tallies);
    }
    while (!status && !sb_reader_has_ended(member->reader) &&
           (to_end || member->segments_read + 1 < member->segment_count)) {
        member->segments_read++;
        sb_reader_allow(member->reader, member->segments_read,
                        member->segments_read < member->segment_count);
        status = sb_pass_read(member->pass, member->reader, &analysis->job, error);
        count_segment(analysis);
    }
    sb_reader_rest(member->reader);
    if (to_end)
        end_member(analysis, member);
    else if (!status && sb_reader_has_ended(member->reader))
        status = sb_fail(error, EBADMSG, "%s breaks off before its last segment", member->prefix);
    return status;
}

int sb_analysis_fold(struct sb_analysis *analysis, const struct sb_process_files *files,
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
        analysis->segments_to_read += sb_less(member->segment_count, member->segments_read) *
                                      (analysis->options.last_ns ? 2 : 1);
    return 0;
}

int sb_analysis_finish(struct sb_analysis *analysis, const struct sb_process_files *processes,
                       size_t process_count, struct sb_result **out, struct sb_error *error)
{
    struct sb_result *result = analysis->result;
    int status = meet_all(analysis, processes, process_count, error);
    SB_EACH (member, analysis->members) {
        if (!status && analysis->options.last_ns)
            status = find_end(analysis, member, error);
        if (!status)
            status = read_member(analysis, member, true, error);
    }
    if (!status) {
        sb_order_processes(result, &analysis->job);
        sb_job_finish(&analysis->job, result);
        sb_rank_result(&analysis->tallies);
        sb_rules_finish(result, &analysis->options);
        sb_note_coverage(result);
        sb_note_result(result, &analysis->options);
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
        end_member(analysis, member);
    free(analysis->members.items);
    sb_index_clear(&analysis->member_index);
    sb_job_free(&analysis->job);
    sb_tallies_free(&analysis->tallies);
    sb_result_free(analysis->result);
    free(analysis);
}

int sb_analyse(const struct sb_process_files *processes, size_t process_count,
               const struct sb_analysis_options *options, struct sb_result **out,
               struct sb_error *error)
{
    return sb_analysis_finish(sb_analysis_open(options), processes, process_count, out, error);
}
