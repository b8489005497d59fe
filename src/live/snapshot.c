#include "live/snapshot.h"

#include "analysis/summaries/waiting.h"
#include "recording/reader/jobs.h"
#include "recording/reader/recorders.h"
#include "support/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PERIOD_PER_WORK 5

/* A job at its size limit may drop the segments that were about to be read. */
#define ATTEMPTS 10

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
    snapshot->live_count -= result->processes.count - unended;
    snapshot->quiet_ns = latest_ns ? sb_minus_or_zero(now_ns, latest_ns) : 0;
}

static int attempt(char *folder, const struct sb_analysis_options *options, struct sb_snapshot *out,
                   struct sb_error *error)
{
    uint64_t now_ns = sb_clock_now_ns();
    struct sb_folder all = {0};
    SB_LIST(struct sb_process_files) live = {0};
    int status = sb_folder_list(folder, &all, error);
    bool is_missing = status == -ENOENT;
    SB_EACH (files, all.processes)
        if (!sb_recorder_has_finished(files))
            *SB_APPEND(live) = *files;
    if (!live.count)
        sb_keep_job(&all, SB_LAST_JOB);
    *out = (struct sb_snapshot){.process_count = all.processes.count, .live_count = live.count};

    struct sb_analysis_options with_folder = *options;
    with_folder.folders = &folder;
    with_folder.folder_count = 1;
    if (all.processes.count)
        status = sb_analyse(live.count ? live.items : all.processes.items,
                            live.count ? live.count : all.processes.count, &with_folder,
                            &out->result, error);
    if (out->result && live.count)
        bring_up_to(out, now_ns);
    bool has_just_begun = status == -ENODATA && live.count;
    free(live.items);
    sb_folder_free(&all);
    return is_missing || has_just_begun ? 0 : status;
}

int sb_take_snapshot(char *folder, const struct sb_analysis_options *options,
                     struct sb_snapshot *out, struct sb_error *error)
{
    int status = -ESTALE;
    for (unsigned i = 0; i < ATTEMPTS && status == -ESTALE; i++)
        status = attempt(folder, options, out, error);
    return status;
}
