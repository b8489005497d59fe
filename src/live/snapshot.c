#include "live/snapshot.h"

#include "analysis/summaries/notes.h"
#include "analysis/summaries/waiting.h"
#include "analysis/verdict/verdict.h"
#include "live/ended_ranks.h"
#include "live/totals/summary.h"
#include "live/totals/totals_file.h"
#include "recording/reader/jobs.h"
#include "recording/reader/recorders.h"
#include "support/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PERIOD_PER_WORK 5

#define OTHER_JOBS "other-jobs"
#define OTHER_JOBS_FORMAT                                                                          \
    "This is job %u of %u in the folder. --job N picks another, and --job all adds them up."

uint64_t sb_period_after_work(uint64_t began_ns, uint64_t asked_ns)
{
    return sb_max(asked_ns, (sb_clock_now_ns() - began_ns) * PERIOD_PER_WORK);
}

bool sb_process_is_local(const struct sb_process *process)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    return process->host && strcmp(process->host, host) == 0;
}

static void bring_up_to(struct sb_snapshot *snapshot, uint64_t now_ns)
{
    struct sb_result *result = snapshot->result;
    uint64_t latest_ns = 0;
    size_t unended = 0;
    for (size_t i = 0; i < result->processes.count; i++) {
        const struct sb_process *process = &result->processes.items[i];
        unended += !process->ended;
        if (!sb_process_is_local(process))
            continue;
        sb_extend_waits(result, i, now_ns);
        latest_ns = sb_max(latest_ns, process->last_record_ns);
    }
    sb_decide_verdict(result);
    snapshot->live_count -= result->processes.count - unended;
    snapshot->quiet_ns = latest_ns ? sb_minus_or_zero(now_ns, latest_ns) : 0;
}

static int compare_names(const void *left, const void *right)
{
    const struct sb_process_files *a = left, *b = right;
    int order = strcmp(basename(a->prefix), basename(b->prefix));
    /* Of two copies of one process, the later one has more segments. */
    return order ? order : sb_order(b->segment_count, a->segment_count);
}

/* A process's name has a random part, so equal names are one process, by whatever path. */
static void drop_repeats(struct sb_folder *all)
{
    SB_SORT(all->processes, compare_names);
    struct sb_process_files *items = all->processes.items;
    size_t kept = 0;
    for (size_t i = 0; i < all->processes.count; i++) {
        if (kept && strcmp(basename(items[kept - 1].prefix), basename(items[i].prefix)) == 0)
            free(items[i].prefix);
        else
            items[kept++] = items[i];
    }
    all->processes.count = kept;
}

/* Returns how many there are, and changes nothing if that is none. */
static size_t keep_running(struct sb_folder *listing)
{
    struct sb_process_files *items = listing->processes.items;
    size_t kept = 0;
    for (size_t i = 0; i < listing->processes.count; i++) {
        struct sb_process_files files = items[i];
        if (!sb_recorder_has_finished(&files)) {
            items[i] = items[kept];
            items[kept++] = files;
        }
    }
    while (kept && listing->processes.count > kept)
        free(items[--listing->processes.count].prefix);
    return kept;
}

static int list_running(const char *path, struct sb_folder *listing, struct sb_snapshot *snapshot,
                        struct sb_error *error)
{
    int status = sb_folder_list(path, listing, error);
    size_t listed = listing->processes.count;
    size_t running = keep_running(listing);
    if (!running)
        sb_keep_job(listing, SB_LAST_JOB);
    snapshot->live_count += running;
    snapshot->process_count += running ? listed : listing->processes.count;
    return status == -ENOENT ? 0 : status;
}

/* *among_most is kept for the folder with the most jobs. */
static int list_job(const char *path, uint32_t job, struct sb_folder *listing,
                    struct sb_job_choice *among_most, struct sb_error *error)
{
    int status = sb_folder_list(path, listing, error);
    if (status == 0 && listing->processes.count == 0)
        status = sb_fail(
            error, ENODATA,
            "%s holds no recording: it is the wrong folder, or " SB_WHY_NOTHING_IS_RECORDED, path);
    struct sb_job_choice choice = sb_keep_job(listing, job);
    if (status == 0 && listing->processes.count == 0)
        status = sb_fail(error, ENODATA, "%s has no job %u: it holds %u", path, job, choice.count);
    if (choice.count > among_most->count)
        *among_most = choice;
    return status;
}

static void move_to(struct sb_folder *all, struct sb_folder *listing)
{
    SB_EACH (files, listing->processes)
        *SB_APPEND(all->processes) = *files;
    free(listing->processes.items);
}

int sb_list_job(const struct sb_analysis_options *options, struct sb_folder *out,
                struct sb_partials *partials, struct sb_error *error)
{
    struct sb_job_choice among_most = {0};
    int status = 0;
    for (size_t i = 0; i < options->folder_count; i++) {
        struct sb_folder listing = {0};
        int failure = list_job(options->folders[i], options->job, &listing, &among_most, error);
        status = failure ? failure : status;
        move_to(out, &listing);
    }
    drop_repeats(out);
    if (among_most.count > 1)
        sb_partials_add_warning(partials, OTHER_JOBS, OTHER_JOBS_FORMAT, among_most.number,
                                among_most.count);
    return out->processes.count ? 0 : status;
}

static bool is_one_job(const char *path)
{
    struct sb_folder folder = {0};
    sb_folder_list(path, &folder, &(struct sb_error){0});
    uint32_t count = sb_keep_job(&folder, SB_LAST_JOB).count;
    sb_folder_free(&folder);
    return count == 1;
}

/* A summary is of the one job that `run` recorded into one folder, and two cannot be added up. */
static bool may_use_summary(const struct sb_analysis_options *options)
{
    return options->folder_count == 1 &&
           (options->job != SB_ALL_JOBS || is_one_job(options->folders[0]));
}

static int analyse(const struct sb_folder *all, const struct sb_analysis_options *options,
                   enum sb_snapshot_scope scope, struct sb_result **out, struct sb_error *error)
{
    struct sb_analysis *analysis = sb_analysis_open(options);
    bool lacks_totals = !sb_needs_detail(options) && sb_totals_load(analysis, all);
    int status = lacks_totals && may_use_summary(options)
                     ? sb_summary_load(options->folders[0], all, out, error)
                     : -ENOENT;
    if (status != -ENOENT) {
        sb_analysis_close(analysis);
        return status;
    }
    status = sb_analysis_finish(analysis, all->processes.items, all->processes.count, out, error);
    for (size_t i = 0; status == 0 && scope == SB_SNAPSHOT_JOB && i < options->folder_count; i++)
        sb_symbols_save((*out)->symbols, options->folders[i]);
    return status;
}

static int attempt(const struct sb_analysis_options *options, enum sb_snapshot_scope scope,
                   struct sb_snapshot *out, struct sb_error *error)
{
    uint64_t now_ns = sb_clock_now_ns();
    struct sb_folder all = {0};
    struct sb_job_choice among_most = {0};
    int status = 0;
    *out = (struct sb_snapshot){0};
    for (size_t i = 0; status == 0 && i < options->folder_count; i++) {
        struct sb_folder listing = {0};
        status = scope == SB_SNAPSHOT_RUNNING
                     ? list_running(options->folders[i], &listing, out, error)
                     : list_job(options->folders[i], options->job, &listing, &among_most, error);
        move_to(&all, &listing);
    }
    drop_repeats(&all);
    if (status == 0 && all.processes.count)
        status = analyse(&all, options, scope, &out->result, error);
    sb_folder_free(&all);

    bool has_just_begun = status == -ENODATA && out->live_count;
    if (!out->result)
        return has_just_begun ? 0 : status;
    for (size_t i = 0; out->live_count && i < options->folder_count; i++)
        sb_mark_ended_ranks(options->folders[i], out->result);
    if (out->live_count)
        bring_up_to(out, now_ns);
    if (among_most.count > 1)
        sb_add_note(out->result, SB_LEVEL_WARNING, OTHER_JOBS, OTHER_JOBS_FORMAT, among_most.number,
                    among_most.count);
    return 0;
}

int sb_take_snapshot(const struct sb_analysis_options *options, enum sb_snapshot_scope scope,
                     struct sb_snapshot *out, struct sb_error *error)
{
    unsigned attempts =
        options->observer ? 1 : SB_READING_ATTEMPTS; /* what it was told stays told */
    int status = -ESTALE;
    for (unsigned i = 0; i < attempts && status == -ESTALE; i++)
        status = attempt(options, scope, out, error);
    return status;
}
