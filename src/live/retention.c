#include "live/retention.h"

#include "cli/common/report_flags.h"
#include "cli/recordings.h"
#include "live/disk_space.h"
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
#define SEGMENTS_BEFORE_FOLDING 6
#define MAX_EAGER_PASSES 8

/* One turn's worth, so that room is made as it goes even when folding is far behind. */
#define SEGMENTS_PER_TURN 6

/* Kept free under the limit, for segments that are not yet packed or folded. */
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
    uint32_t folded;
    uint32_t tried;        /* a drop that failed is not tried again until it would be larger */
    uint64_t packed_bytes; /* of those that are kept, and the head */
    bool was_alive;
    bool is_gone;
    bool has_pass;
    bool is_behind;
    bool has_ended;
};

struct sb_folding {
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

struct sb_folding *sb_folding_open(const char *folder, uint64_t max_bytes,
                                   const struct sb_analysis_options *wanted)
{
    struct sb_folding *folding = sb_allocate(sizeof *folding);
    *folding = (struct sb_folding){
        .folder = (char *)folder,
        .max_bytes = max_bytes,
        .most_packed_bytes = most_packed_bytes(max_bytes, 0),
        .serves_exit_report = !sb_narrowing_flag(wanted),
        .offer_fd = -1,
    };
    folding->options = sb_options_for_folders(
        &(struct sb_analysis_options){.stacks = folding->serves_exit_report && wanted->stacks},
        &folding->folder, 1);
    return folding;
}

static uint64_t head_bytes_of(const struct tracked *process)
{
    char *path = sb_format("%s" SB_HEAD_SUFFIX, process->prefix);
    uint64_t bytes = sb_file_disk_bytes(path);
    free(path);
    return bytes;
}

static bool needs_room(const struct sb_folding *folding, const struct tracked *process)
{
    return process->packed_bytes > folding->most_packed_bytes && !process->is_gone;
}

/* Returns whether it read anything. */
static bool fold(struct sb_folding *folding, struct tracked *process,
                 const struct sb_process_files *files)
{
    bool is_eager = folding->serves_exit_report && folding->pass_count < MAX_EAGER_PASSES &&
                    files->segment_count >= SEGMENTS_BEFORE_FOLDING;
    /* Begun well before room is needed, so that it has caught up by then. */
    bool is_large = process->packed_bytes > folding->most_packed_bytes / 2;
    if (process->has_ended || !(process->has_pass || is_eager || is_large) ||
        (process->folded + 1 >= files->segment_count && !process->is_gone))
        return false;
    if (!folding->analysis) {
        if (nice(NICENESS) < 0)
            errno = 0;
        folding->analysis = sb_analysis_open(&folding->options);
    }
    struct sb_process_files turn = *files;
    turn.segment_count =
        (uint32_t)sb_min(files->segment_count, process->folded + 1ULL + SEGMENTS_PER_TURN);
    process->is_behind = turn.segment_count < files->segment_count;
    process->has_ended = process->is_gone && !process->is_behind;
    struct sb_error ignored; /* the report at exit meets the same fault, and tells of it */
    folding->has_failed = sb_analysis_fold(folding->analysis, &turn, process->has_ended, &ignored);
    folding->pass_count -= process->has_pass;
    process->has_pass = !process->has_ended;
    folding->pass_count += process->has_pass;
    process->folded = turn.segment_count - 1;
    return true;
}

static bool follow(struct sb_folding *folding, const struct sb_process_files *files)
{
    const char *prefix = sb_intern(&folding->prefixes, files->prefix);
    struct tracked *process =
        SB_ITEM_FOR(&folding->index, SB_KEY(SB_WORD(prefix)), folding->processes);
    process->prefix = prefix;
    for (uint64_t bytes; (bytes = sb_packed_bytes(process->prefix, process->packed));
         process->packed++)
        process->packed_bytes += bytes;
    bool advanced = fold(folding, process, files);
    /* Only the next listing surely has its last segment. A pid that was never seen alive may belong
     * to another namespace. */
    if (!process->is_gone) {
        bool is_missing = sb_recorder_is_gone(files);
        process->is_gone = is_missing && process->was_alive;
        process->was_alive |= !is_missing;
    }
    return advanced;
}

static bool is_behind(const struct sb_folding *folding)
{
    SB_EACH (process, folding->processes)
        if (process->is_behind)
            return true;
    return false;
}

/* A backlog would be read for the summary and then again for folding, and so would only grow. */
static void leave_backlogs_out(const struct sb_folding *folding, struct sb_folder *listing)
{
    SB_EACH (files, listing->processes)
        SB_EACH (process, folding->processes)
            if (process->is_behind && strcmp(process->prefix, files->prefix) == 0)
                files->segment_count = process->folded + 1;
}

static struct sb_result *finish_analysis(struct sb_folding *folding, bool whole)
{
    struct sb_folder listing = {0};
    struct sb_result *result = NULL;
    struct sb_error ignored;
    int status = sb_folder_list(folding->folder, &listing, &ignored);
    if (!whole)
        leave_backlogs_out(folding, &listing);
    if (status < 0)
        sb_analysis_close(folding->analysis);
    else if (sb_analysis_finish(folding->analysis, listing.processes.items, listing.processes.count,
                                &result, &ignored) == 0)
        sb_symbols_save(result->symbols, folding->folder);
    folding->analysis = NULL;
    sb_folder_free(&listing);
    return result;
}

static uint64_t summary_bytes(const struct sb_folding *folding)
{
    return sb_summary_disk_bytes(folding->folder, folding->processes.items[0].prefix);
}

/* Only a summary that can be read back, and that fits under the limit, is saved. */
static int save_summary(const struct sb_folding *folding, const struct sb_result *result)
{
    const char *folder = folding->folder;
    uint64_t max_bytes = folding->max_bytes;
    struct sb_summary_draft draft;
    int status = sb_summary_draft(result, folding->processes.items[0].prefix,
                                  max_bytes / PLAIN_SUMMARIES_IN_LIMIT, &draft);
    uint64_t both_bytes = summary_bytes(folding) + sb_summary_draft_disk_bytes(&draft);
    if (status == 0 && !sb_hold_room_for_summary(folder, max_bytes, both_bytes))
        status = -ENOSPC;
    if (status == 0) {
        status = sb_summary_write(&draft, folder);
        sb_hold_room_for_summary(folder, max_bytes, summary_bytes(folding));
    }
    sb_summary_draft_free(&draft);
    return status;
}

/* Finishing uses the analysis up, so a copy of this process does it. */
static void update_summary(struct sb_folding *folding)
{
    uint64_t start_ns = sb_clock_now_ns();
    pid_t child = fork();
    if (child == 0) {
        struct sb_result *result = finish_analysis(folding, false);
        _exit(result && save_summary(folding, result) == 0 ? 0 : 1);
    }
    int status = 1;
    if (child > 0 && waitpid(child, &status, 0) == child && status == 0) {
        SB_EACH (process, folding->processes)
            process->summed = process->folded;
        if (!folding->has_summary)
            folding->offer_fd = sb_summary_offer(folding->folder);
        folding->has_summary = true;
        folding->most_packed_bytes = most_packed_bytes(
            folding->max_bytes, summary_bytes(folding) / folding->processes.count);
    }
    uint64_t pause_ns = (sb_clock_now_ns() - start_ns) * SUMMARY_TIME_FRACTION;
    folding->summary_due_ns = sb_clock_now_ns() + sb_max(pause_ns, SUMMARY_EVERY_NS);
}

/* Drops an eighth at a time, as each drop rewrites the head. The newest finished segment stays. */
static void make_room(struct sb_folding *folding, struct tracked *process)
{
    uint32_t first_kept = process->dropped;
    uint64_t kept_bytes = process->packed_bytes;
    while (kept_bytes > folding->most_packed_bytes / 8 * 7 && first_kept + 1 < process->packed &&
           first_kept < process->folded)
        kept_bytes = sb_minus_or_zero(kept_bytes, sb_packed_bytes(process->prefix, first_kept++));
    if (first_kept == process->dropped || first_kept == process->tried)
        return;
    process->tried = first_kept;
    if (first_kept > process->summed)
        update_summary(folding);
    if (first_kept > process->summed)
        return;
    uint64_t old_head_bytes = head_bytes_of(process);
    /* A head gains at most what the segments held, and the calls that it carries. */
    uint64_t wanted_bytes =
        old_head_bytes + process->packed_bytes - kept_bytes + SB_MAX_SEGMENT_BYTES;
    /* Without room, the shim stops at the limit and the report says so. */
    if (sb_drop_segments_within(folding->folder, process->prefix, first_kept, folding->max_bytes,
                                wanted_bytes) == 0) {
        process->dropped = first_kept;
        process->packed_bytes = kept_bytes + head_bytes_of(process) - old_head_bytes;
    }
}

enum sb_folding_pace sb_folding_step(struct sb_folding *folding, const struct sb_folder *listing)
{
    bool advanced = false;
    SB_EACH (files, listing->processes)
        /* A network file system may not yet show all that another host has stored. */
        if (!folding->has_failed && files->segment_count > 1 && sb_recorder_local_pid(files))
            advanced |= follow(folding, files);
    if (folding->has_failed) {
        sb_summary_withdraw(folding->folder, folding->offer_fd);
        folding->offer_fd = -1;
        sb_analysis_close(folding->analysis);
        folding->analysis = NULL;
        return SB_FOLDING_IDLE;
    }
    bool can_answer = folding->offer_fd >= 0 && !is_behind(folding);
    int request_fd = can_answer ? sb_summary_take_request(folding->folder) : -1;
    if (request_fd >= 0 || (folding->has_summary && sb_clock_now_ns() >= folding->summary_due_ns))
        update_summary(folding);
    sb_summary_answer(request_fd);
    SB_EACH (process, folding->processes)
        if (needs_room(folding, process))
            make_room(folding, process);
    return is_behind(folding) ? SB_FOLDING_BEHIND
           : advanced         ? SB_FOLDING_KEEPING_UP
                              : SB_FOLDING_IDLE;
}

struct sb_result *sb_folding_finish(struct sb_folding *folding)
{
    struct sb_result *result = NULL;
    sb_progress_begin();
    if (folding->analysis && (folding->serves_exit_report || folding->has_summary))
        result = finish_analysis(folding, true);
    sb_progress_end();
    if (result && folding->has_summary)
        save_summary(folding, result);
    if (!folding->serves_exit_report) {
        sb_result_free(result);
        result = NULL;
    }
    sb_summary_withdraw(folding->folder, folding->offer_fd);
    sb_analysis_close(folding->analysis);
    sb_index_clear(&folding->index);
    sb_string_pool_clear(&folding->prefixes);
    free(folding->processes.items);
    free(folding);
    return result;
}
