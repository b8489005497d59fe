#include "analysis/analysis.h"

#include "analysis/findings/rules.h"
#include "analysis/notes.h"
#include "analysis/process.h"
#include "analysis/ranking.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct member {
    const struct sb_process_files *files;
    uint32_t rank; /* processes outside a job sort last */
    uint32_t pid;
    const char *host;
    uint64_t start_ns;
    uint64_t end_ns;
};

typedef SB_LIST(struct member) members;

static int by_rank(const void *left, const void *right)
{
    const struct member *a = left;
    const struct member *b = right;
    if (a->rank != b->rank)
        return sb_order(a->rank, b->rank);
    if (a->host != b->host)
        return strcmp(a->host, b->host);
    return a->pid != b->pid ? sb_order(a->pid, b->pid) : sb_order(a->start_ns, b->start_ns);
}

/* Only --last needs to know a recording's end beforehand, and pays for a second reading. */
static int meet(const struct sb_process_files *files, bool find_end, struct sb_result *result,
                members *all, struct sb_error *error)
{
    struct sb_reader *reader = NULL;
    int status = sb_reader_open(files, &reader, error);
    if (status)
        return status;
    const struct sb_definitions *definitions = sb_reader_definitions(reader);
    const char *host = sb_string(definitions, definitions->process.host_string);
    struct member *member = SB_APPEND(*all);
    *member = (struct member){
        .files = files,
        .rank = (uint32_t)definitions->process.rank,
        .pid = definitions->process.pid,
        .host = sb_intern(&result->strings, host ? host : ""),
        .start_ns = definitions->process.start_ns,
    };
    union sb_record record;
    while (find_end && (status = sb_reader_next(reader, &record, error)) > 0)
        member->end_ns = sb_max(member->end_ns, sb_record_time(&record));
    sb_reader_close(reader);
    return status;
}

static int meet_all(const struct sb_process_files *processes, size_t count, bool find_ends,
                    struct sb_result *result, members *all, struct sb_error *error)
{
    for (size_t i = 0; i < count; i++) {
        int status = meet(&processes[i], find_ends, result, all, error);
        if (status == -ENODATA && (all->count || i + 1 < count))
            sb_add_note(result, SB_LEVEL_WARNING, "empty-process",
                        "A process was stopped, or its file cut short, before its first record.");
        else if (status)
            return status;
    }
    SB_SORT(*all, by_rank);
    return 0;
}

int sb_analyse(const struct sb_process_files *processes, size_t process_count,
               const struct sb_analysis_options *options, struct sb_result **out,
               struct sb_error *error)
{
    struct sb_result *result = sb_allocate(sizeof *result);
    result->symbols = sb_symbols_open(&options->symbols);
    struct sb_totals totals = {.result = result};
    struct sb_job job = {0};
    members all = {0};
    for (size_t i = 0; i < options->folder_count; i++)
        sb_symbols_load(result->symbols, options->folders[i]);
    int status = meet_all(processes, process_count, options->last_ns, result, &all, error);
    for (size_t i = 0; i < all.count && !status; i++) {
        struct sb_reader *reader = NULL;
        status = sb_reader_open(all.items[i].files, &reader, error);
        if (!status)
            status = sb_analyse_process(reader, options, all.items[i].end_ns, &totals, &job, error);
        sb_reader_close(reader);
    }
    if (!status) {
        sb_job_finish(&job, result);
        sb_rank_result(&totals);
        sb_rules_finish(result, options);
        sb_note_result(result, options);
        *out = result;
    } else {
        sb_result_free(result);
    }
    free(all.items);
    sb_job_free(&job);
    sb_totals_free(&totals);
    return status;
}
