#include "live/retention.h"

#include "analysis/reading.h"
#include "live/disk_space.h"
#include "live/snapshot.h"
#include "live/summary.h"
#include "live/summary_file.h"
#include "recording/format.h"
#include "recording/reader/recorders.h"
#include "support/clock.h"
#include "support/index.h"
#include "support/progress.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A process's pass holds some megabytes, so it is begun only for one that is too long to read at
 * exit; and beyond a few of those, only for one that needs room. */
#define SEGMENTS_BEFORE_ANALYSING 6
#define MAX_EAGER_PASSES 8

/* One turn's worth, so that room is made as it goes even when the analysis is far behind. */
#define SEGMENTS_PER_TURN 6

/* Kept free under the limit, for segments that are not yet packed or analysed. */
#define HEADROOM_BYTES (64ULL << 20)

/* A summary that would take more of the limit is compressed. */
#define PLAIN_SUMMARIES_IN_LIMIT 32

/* How old the summary may be if everything is killed, unless it is slow to make. */
#define SUMMARY_EVERY_NS (10 * SB_SECOND)
#define SUMMARY_TIME_FRACTION 20

/* More would starve it on a machine whose cores are all busy. */
#define NICENESS 5

struct tracked {
    const char *prefix; /* interned */
    /* Each counts segments from the first; they are dropped only once packed and summed. */
    uint32_t dropped;
    uint32_t packed;
    uint32_t summed;
    uint32_t analysed;
    uint32_t tried;        /* a drop that failed is not tried again until it would be larger */
    uint64_t packed_bytes; /* of those that are kept, and the checkpoint */
    struct sb_process_reading *reading;
    bool was_alive;
    bool is_gone;
    bool is_behind;
    bool has_ended;
};

struct sb_retention {
    char *folder;
    uint64_t max_bytes;
    uint64_t most_packed_bytes;
    struct sb_analysis_options options;
    bool serves_exit_report;
    struct sb_analysis *analysis; /* NULL until it is needed, and after a failure */
    bool has_failed;
    SB_LIST(struct tracked) processes;
    struct sb_index index;
    struct sb_string_pool prefixes;
    size_t pass_count;
    bool has_summary;
    int offer_fd;
    uint64_t summary_due_ns;
};

/* The summary needs its room twice while it is replaced, and may be larger by then. */
static uint64_t most_packed_bytes(uint64_t max_bytes, uint64_t summary_bytes)
{
    uint64_t headroom_bytes = sb_clamp(HEADROOM_BYTES, max_bytes / 8, max_bytes / 4 * 3);
    uint64_t beside_summary_bytes = sb_minus_or_zero(max_bytes / 8 * 7, 3 * summary_bytes);
    return sb_min(max_bytes - headroom_bytes, beside_summary_bytes);
}

struct sb_retention *sb_retention_open(const char *folder, uint64_t max_bytes,
                                       const struct sb_analysis_options *wanted)
{
    struct sb_retention *retention = sb_allocate(sizeof *retention);
    *retention = (struct sb_retention){
        .folder = (char *)folder,
        .max_bytes = max_bytes,
        .most_packed_bytes = most_packed_bytes(max_bytes, 0),
        .serves_exit_report = !sb_narrowing_flag(wanted),
        .offer_fd = -1,
    };
    retention->options = (struct sb_analysis_options){
        .folders = &retention->folder,
        .folder_count = 1,
        .stacks = retention->serves_exit_report && wanted->stacks,
        .show_progress = sb_progress_show,
    };
    return retention;
}

static uint64_t checkpoint_bytes_of(const struct tracked *process)
{
    char *path = sb_format("%s" SB_CHECKPOINT_SUFFIX, process->prefix);
    uint64_t bytes = sb_file_disk_bytes(path);
    free(path);
    return bytes;
}

static bool needs_dropping(const struct sb_retention *retention, const struct tracked *process)
{
    return process->packed_bytes > retention->most_packed_bytes && !process->is_gone;
}

/* Returns whether it read anything. */
static bool analyse_more(struct sb_retention *retention, struct tracked *process,
                         const struct sb_process_files *files)
{
    bool is_eager = retention->serves_exit_report && retention->pass_count < MAX_EAGER_PASSES &&
                    files->segment_count >= SEGMENTS_BEFORE_ANALYSING;
    /* Begun well before room is needed, so that it has caught up by then. */
    bool is_large = process->packed_bytes > retention->most_packed_bytes / 2;
    if (process->has_ended || !(process->reading || is_eager || is_large) ||
        (process->analysed + 1 >= files->segment_count && !process->is_gone))
        return false;
    if (!retention->analysis) {
        if (nice(NICENESS) < 0)
            errno = 0;
        retention->analysis = sb_analysis_open(&retention->options);
    }
    struct sb_process_files turn = *files;
    turn.segment_count =
        (uint32_t)sb_min(files->segment_count, process->analysed + 1ULL + SEGMENTS_PER_TURN);
    process->is_behind = turn.segment_count < files->segment_count;
    process->has_ended = process->is_gone && !process->is_behind;
    struct sb_analysis *analysis = retention->analysis;
    if (!process->reading) {
        process->reading = sb_reading_open(files->prefix, &analysis->options, analysis->symbols);
        retention->pass_count++;
    }
    if (process->has_ended) {
        sb_reading_finish(process->reading, turn.segment_count, NULL, &analysis->partials);
        process->reading = NULL;
        retention->pass_count--;
    } else {
        retention->has_failed = !sb_reading_advance(process->reading, turn.segment_count);
    }
    process->analysed = turn.segment_count - 1;
    return true;
}

static bool follow(struct sb_retention *retention, const struct sb_process_files *files)
{
    const char *prefix = sb_intern(&retention->prefixes, files->prefix);
    struct tracked *process =
        SB_ITEM_FOR(&retention->index, SB_KEY(SB_WORD(prefix)), retention->processes);
    process->prefix = prefix;
    for (uint64_t bytes; (bytes = sb_packed_bytes(process->prefix, process->packed));
         process->packed++)
        process->packed_bytes += bytes;
    bool advanced = analyse_more(retention, process, files);
    /* Only the next listing surely has its last segment. A pid that was never seen alive may belong
     * to another namespace. */
    if (!process->is_gone) {
        bool is_missing = sb_recorder_is_gone(files);
        process->is_gone = is_missing && process->was_alive;
        process->was_alive |= !is_missing;
    }
    return advanced;
}

static bool is_behind(const struct sb_retention *retention)
{
    SB_EACH (process, retention->processes)
        if (process->is_behind)
            return true;
    return false;
}

/* A backlog would be read for the summary and then again in its turn, and so would only grow. */
static void leave_backlogs_out(const struct sb_retention *retention, struct sb_folder *listing)
{
    SB_EACH (files, listing->processes)
        SB_EACH (process, retention->processes)
            if (process->is_behind && strcmp(process->prefix, files->prefix) == 0)
                files->segment_count = process->analysed + 1;
}

static struct sb_result *finish_analysis(struct sb_retention *retention, bool whole)
{
    struct sb_folder listing = {0};
    struct sb_result *result = NULL;
    struct sb_error ignored;
    int status = sb_folder_list(retention->folder, &listing, &ignored);
    if (!whole)
        leave_backlogs_out(retention, &listing);
    SB_EACH (files, listing.processes) {
        SB_EACH (process, retention->processes) {
            if (!process->reading || strcmp(process->prefix, files->prefix) != 0)
                continue;
            sb_reading_finish(process->reading, files->segment_count, NULL,
                              &retention->analysis->partials);
            process->reading = NULL;
        }
    }
    if (status < 0)
        sb_analysis_close(retention->analysis);
    else if (sb_analysis_finish(retention->analysis, listing.processes.items,
                                listing.processes.count, &result, &ignored) == 0)
        sb_symbols_save(result->symbols, retention->folder);
    retention->analysis = NULL;
    sb_folder_free(&listing);
    return result;
}

static uint64_t summary_bytes(const struct sb_retention *retention)
{
    return sb_summary_disk_bytes(retention->folder, retention->processes.items[0].prefix);
}

/* Only a summary that can be read back, and that fits under the limit, is saved. */
static int save_summary(const struct sb_retention *retention, const struct sb_result *result)
{
    const char *folder = retention->folder;
    uint64_t max_bytes = retention->max_bytes;
    struct sb_summary_draft draft;
    int status = sb_summary_draft(result, retention->processes.items[0].prefix,
                                  max_bytes / PLAIN_SUMMARIES_IN_LIMIT, &draft);
    uint64_t both_bytes = summary_bytes(retention) + sb_summary_draft_disk_bytes(&draft);
    if (status == 0 && !sb_reserve_for_summary(folder, max_bytes, both_bytes))
        status = -ENOSPC;
    if (status == 0) {
        status = sb_summary_write(&draft, folder);
        sb_reserve_for_summary(folder, max_bytes, summary_bytes(retention));
    }
    sb_summary_draft_free(&draft);
    return status;
}

/* Finishing uses the analysis up, so a copy of this process does it. */
static void update_summary(struct sb_retention *retention)
{
    uint64_t start_ns = sb_clock_now_ns();
    pid_t child = fork();
    if (child == 0) {
        struct sb_result *result = finish_analysis(retention, false);
        _exit(result && save_summary(retention, result) == 0 ? 0 : 1);
    }
    int status = 1;
    if (child > 0 && waitpid(child, &status, 0) == child && status == 0) {
        SB_EACH (process, retention->processes)
            process->summed = process->analysed;
        if (!retention->has_summary)
            retention->offer_fd = sb_summary_offer(retention->folder);
        retention->has_summary = true;
        retention->most_packed_bytes = most_packed_bytes(
            retention->max_bytes, summary_bytes(retention) / retention->processes.count);
    }
    uint64_t pause_ns = (sb_clock_now_ns() - start_ns) * SUMMARY_TIME_FRACTION;
    retention->summary_due_ns = sb_clock_now_ns() + sb_max(pause_ns, SUMMARY_EVERY_NS);
}

/* Drops an eighth at a time, as each drop rewrites the checkpoint. The newest finished segment
 * stays. */
static void drop_oldest(struct sb_retention *retention, struct tracked *process)
{
    uint32_t first_kept = process->dropped;
    uint64_t kept_bytes = process->packed_bytes;
    while (kept_bytes > retention->most_packed_bytes / 8 * 7 && first_kept + 1 < process->packed &&
           first_kept < process->analysed)
        kept_bytes = sb_minus_or_zero(kept_bytes, sb_packed_bytes(process->prefix, first_kept++));
    if (first_kept == process->dropped || first_kept == process->tried)
        return;
    process->tried = first_kept;
    if (first_kept > process->summed)
        update_summary(retention);
    if (first_kept > process->summed)
        return;
    uint64_t old_checkpoint_bytes = checkpoint_bytes_of(process);
    /* A checkpoint gains at most what the segments held, and the calls that it carries. */
    uint64_t wanted_bytes =
        old_checkpoint_bytes + process->packed_bytes - kept_bytes + SB_MAX_SEGMENT_BYTES;
    /* Without room, the shim stops at the limit and the report says so. */
    if (sb_drop_segments_within(retention->folder, process->prefix, first_kept,
                                retention->max_bytes, wanted_bytes) == 0) {
        process->dropped = first_kept;
        process->packed_bytes = kept_bytes + checkpoint_bytes_of(process) - old_checkpoint_bytes;
    }
}

enum sb_retention_state sb_retention_step(struct sb_retention *retention,
                                          const struct sb_folder *listing)
{
    bool advanced = false;
    SB_EACH (files, listing->processes)
        /* A network file system may not yet show all that another host has stored. */
        if (!retention->has_failed && files->segment_count > 1 && sb_recorder_local_pid(files))
            advanced |= follow(retention, files);
    if (retention->has_failed) {
        sb_summary_withdraw(retention->folder, retention->offer_fd);
        retention->offer_fd = -1;
        sb_analysis_close(retention->analysis);
        retention->analysis = NULL;
        return SB_RETENTION_IDLE;
    }
    bool can_answer = retention->offer_fd >= 0 && !is_behind(retention);
    int request_fd = can_answer ? sb_summary_take_request(retention->folder) : -1;
    if (request_fd >= 0 ||
        (retention->has_summary && sb_clock_now_ns() >= retention->summary_due_ns))
        update_summary(retention);
    sb_summary_answer(request_fd);
    SB_EACH (process, retention->processes)
        if (needs_dropping(retention, process))
            drop_oldest(retention, process);
    return is_behind(retention) ? SB_RETENTION_BEHIND
           : advanced           ? SB_RETENTION_KEEPING_UP
                                : SB_RETENTION_IDLE;
}

struct sb_result *sb_retention_finish(struct sb_retention *retention)
{
    struct sb_result *result = NULL;
    sb_progress_begin();
    if (retention->analysis && (retention->serves_exit_report || retention->has_summary))
        result = finish_analysis(retention, true);
    sb_progress_end();
    if (result && retention->has_summary)
        save_summary(retention, result);
    if (!retention->serves_exit_report) {
        sb_result_free(result);
        result = NULL;
    }
    sb_summary_withdraw(retention->folder, retention->offer_fd);
    sb_analysis_close(retention->analysis);
    sb_index_clear(&retention->index);
    sb_string_pool_clear(&retention->prefixes);
    free(retention->processes.items);
    free(retention);
    return result;
}
