#include "live/totals/summary.h"

#include "analysis/summaries/coverage.h"
#include "analysis/verdict/verdict.h"
#include "live/totals/summary_file.h"
#include "recording/reader/reader.h"
#include "support/times.h"

#include <string.h>

/* How much of a process's recording is later than the summary. */
static uint64_t unsummed_ns(const struct sb_result *summary, const struct sb_process_files *files)
{
    struct sb_reader *reader = NULL;
    struct sb_error ignored;
    if (sb_reader_open(files, &reader, &ignored) < 0)
        return 0;
    const struct sb_definitions *definitions = sb_reader_definitions(reader);
    const char *host = sb_string(definitions, definitions->process.host_string);
    uint64_t summed_ns = 0;
    SB_EACH (process, summary->processes)
        if (process->pid == definitions->process.pid && host && process->host &&
            strcmp(process->host, host) == 0)
            summed_ns = sb_max(summed_ns, process->wall_ns);
    uint64_t recorded_ns =
        sb_minus_or_zero(sb_last_recorded_ns(files), definitions->process.start_ns);
    sb_reader_close(reader);
    return sb_minus_or_zero(recorded_ns, summed_ns);
}

int sb_summary_load(const char *folder, const struct sb_folder *listing, struct sb_result **out,
                    struct sb_error *error)
{
    int status = sb_summary_read(folder, listing, out, error);
    if (status)
        return status;
    uint64_t behind_ns = 0;
    SB_EACH (files, listing->processes)
        behind_ns = sb_max(behind_ns, unsummed_ns(*out, files));
    if (behind_ns) {
        sb_note_summary_behind(*out, behind_ns);
        sb_decide_verdict(*out);
    }
    return 0;
}
