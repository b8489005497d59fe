#include "live/retention.h"

#include "live/retained.h"
#include "live/totals/summary_file.h"
#include "live/totals/totals_file.h"
#include "recording/reader/recorders.h"
#include "support/index.h"
#include "support/progress.h"
#include "support/times.h"

#include <malloc.h>
#include <stdlib.h>

/* A process's pass holds some megabytes, so it is begun only for one that is too long to read at
 * exit; and beyond a few of those, only for one that needs room. */
#define SEGMENTS_BEFORE_ANALYSING 6
#define MAX_EAGER_PASSES 8

/* By default, malloc keeps freed buffers of a segment's size, which then add to every later peak.
 */
#define RETURNED_BUFFER_BYTES (1 << 20)

struct tracked {
    struct sb_retained retained;
    bool was_alive;
    bool is_gone;
};

struct sb_retention {
    struct sb_retention_setting setting;
    char *folder;
    bool serves_exit_report;
    SB_LIST(struct tracked) processes;
    struct sb_index index;
    struct sb_string_pool prefixes;
    size_t pass_count;
};

struct sb_retention *sb_retention_open(const char *folder, uint64_t max_bytes,
                                       const struct sb_analysis_options *wanted)
{
    mallopt(M_MMAP_THRESHOLD, RETURNED_BUFFER_BYTES);
    struct sb_retention *retention = sb_allocate(sizeof *retention);
    retention->folder = (char *)folder;
    retention->serves_exit_report = !sb_narrowing_flag(wanted);
    struct sb_analysis_options options = {
        .folders = &retention->folder,
        .folder_count = 1,
        .stacks_are_optional = true,
        .stacks = retention->serves_exit_report && wanted->stacks,
        .show_progress = sb_progress_show,
    };
    retention->setting =
        (struct sb_retention_setting){folder, max_bytes, sb_analysis_open(&options)};
    return retention;
}

static struct tracked *track(struct sb_retention *retention, const struct sb_process_files *files)
{
    const char *prefix = sb_intern(&retention->prefixes, files->prefix);
    struct tracked *process =
        SB_ITEM_FOR(&retention->index, SB_KEY(SB_WORD(prefix)), retention->processes);
    if (!process->retained.setting)
        process->retained = sb_retained_open(&retention->setting, prefix, files->segment_count);
    return process;
}

/* Returns whether it read anything. */
static bool follow(struct sb_retention *retention, struct tracked *process)
{
    struct sb_retained *retained = &process->retained;
    if (retained->has_ended)
        return false;
    /* A pid that was never seen alive may belong to another namespace. */
    if (!process->is_gone) {
        bool is_missing = sb_recorder_is_gone(&retained->files);
        process->is_gone = is_missing && process->was_alive;
        process->was_alive |= !is_missing;
    }
    sb_retained_look(retained);
    bool is_eager = retention->serves_exit_report && retention->pass_count < MAX_EAGER_PASSES &&
                    retained->files.segment_count >= SEGMENTS_BEFORE_ANALYSING;
    retention->pass_count -= retained->reading != NULL;
    bool advanced = (retained->reading || is_eager || sb_retained_is_large(retained)) &&
                    sb_retained_analyse(retained);
    if (!process->is_gone)
        sb_retained_tend(retained);
    else if (retained->reading && !sb_retained_is_behind(retained))
        sb_retained_finish(retained, NULL);
    retention->pass_count += retained->reading != NULL;
    return advanced;
}

enum sb_retention_state sb_retention_step(struct sb_retention *retention,
                                          const struct sb_folder *listing)
{
    bool advanced = false;
    bool is_behind = false;
    SB_EACH (files, listing->processes) {
        /* Those of other hosts see to themselves. */
        if (files->segment_count <= 1 || !sb_recorder_local_pid(files))
            continue;
        struct tracked *process = track(retention, files);
        advanced |= follow(retention, process);
        is_behind |= sb_retained_is_behind(&process->retained);
    }
    return is_behind ? SB_RETENTION_BEHIND : advanced ? SB_RETENTION_KEEPING_UP : SB_RETENTION_IDLE;
}

/* Returns whether any was being read. */
static bool finish_passes(struct sb_retention *retention)
{
    struct sb_reading_progress progress = {0};
    SB_EACH (process, retention->processes)
        if (process->retained.reading)
            progress.total += process->retained.files.segment_count - process->retained.analysed;
    SB_EACH (process, retention->processes)
        if (retention->serves_exit_report || process->retained.claim >= 0)
            sb_retained_finish(&process->retained, &progress);
    return retention->setting.analysis->partials.processes.count;
}

static struct sb_result *finish_analysis(struct sb_retention *retention)
{
    struct sb_analysis *analysis = retention->setting.analysis;
    struct sb_folder listing = {0};
    struct sb_result *result = NULL;
    struct sb_error ignored;
    if (sb_folder_list(retention->folder, &listing, &ignored) == 0) {
        retention->setting.analysis = NULL;
        sb_totals_load(analysis, &listing);
        if (sb_analysis_finish(analysis, listing.processes.items, listing.processes.count, &result,
                               &ignored) == 0)
            sb_symbols_save(result->symbols, retention->folder);
    }
    sb_folder_free(&listing);
    return result;
}

static void save_summary(const struct sb_retention *retention, const struct sb_result *result)
{
    const char *lost_detail = NULL;
    uint64_t free_bytes = 0;
    SB_EACH (process, retention->processes) {
        const struct sb_retained *retained = &process->retained;
        lost_detail = retained->dropped ? retained->files.prefix : lost_detail;
        free_bytes += sb_free_bytes(sb_retained_room(retained));
    }
    if (lost_detail)
        sb_summary_save(result, retention->folder, lost_detail, free_bytes);
}

struct sb_result *sb_retention_finish(struct sb_retention *retention)
{
    sb_progress_begin();
    bool has_read = finish_passes(retention);
    SB_EACH (process, retention->processes)
        sb_retained_stop(&process->retained);
    struct sb_result *result = has_read ? finish_analysis(retention) : NULL;
    sb_progress_end();
    if (result)
        save_summary(retention, result);
    if (!retention->serves_exit_report) {
        sb_result_free(result);
        result = NULL;
    }
    SB_EACH (process, retention->processes)
        free(process->retained.files.prefix);
    sb_analysis_close(retention->setting.analysis);
    sb_index_clear(&retention->index);
    sb_string_pool_clear(&retention->prefixes);
    free(retention->processes.items);
    free(retention);
    return result;
}
