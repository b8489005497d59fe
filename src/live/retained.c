#include "live/retained.h"

#include "live/totals/totals_file.h"
#include "recording/budget.h"
#include "recording/reader/reader.h"
#include "recording/retention_files.h"
#include "support/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* One turn's worth, so that room is made as it goes even when the analysis is far behind. */
#define SEGMENTS_PER_TURN 6

/* Kept free under the limit, for segments that are not yet packed or analysed. */
#define HEADROOM_BYTES (64ULL << 20)

/* How old the totals may be if everything is killed, unless they are slow to make. */
#define TOTALS_EVERY_NS (10 * SB_SECOND)
#define TOTALS_TIME_FRACTION 20

/* A high limit leaves time enough: 50 ms for 1 GB. */
#define SHORTEST_PAUSE_NS (10 * SB_MS)
#define LIMIT_BYTES_PER_PAUSE_NS 20

/* More would starve it on a machine whose cores are all busy. */
#define NICENESS 5

uint64_t sb_retention_pause_ns(uint64_t max_bytes)
{
    return sb_clamp(max_bytes / LIMIT_BYTES_PER_PAUSE_NS, SHORTEST_PAUSE_NS,
                    SB_LONGEST_RETENTION_PAUSE_NS);
}

/* The totals need their room twice while they are replaced, and may be larger by then. */
static uint64_t most_packed_bytes(const struct sb_retained *process)
{
    uint64_t max_bytes = process->setting->max_bytes;
    uint64_t totals_bytes = sb_bytes_beside(process->files.prefix, SB_TOTALS_SUFFIX);
    uint64_t headroom_bytes = sb_clamp(HEADROOM_BYTES, max_bytes / 8, max_bytes / 4 * 3);
    return sb_min(max_bytes - headroom_bytes,
                  sb_minus_or_zero(max_bytes / 8 * 7, 3 * totals_bytes));
}

static uint32_t first_kept_segment(const struct sb_process_files *files)
{
    struct sb_reader *reader = NULL;
    if (!sb_has_checkpoint(files) || sb_reader_open(files, &reader, &(struct sb_error){0}) < 0)
        return 0;
    const struct sb_checkpoint_header *checkpoint = sb_reader_checkpoint(reader);
    uint32_t first = checkpoint ? checkpoint->segment.sequence + 1 : 0;
    sb_reader_close(reader);
    return first;
}

struct sb_retained sb_retained_open(const struct sb_retention_setting *setting, const char *prefix,
                                    uint32_t segment_count)
{
    struct sb_retained process = {
        .setting = setting,
        .files = {sb_duplicate(prefix), segment_count, NULL},
        .claim = -1,
    };
    process.most_packed_bytes = most_packed_bytes(&process);
    return process;
}

void sb_retained_take_over(struct sb_retained *process)
{
    const char *prefix = process->files.prefix;
    process->dropped = process->packed = first_kept_segment(&process->files);
    process->packed_bytes = sb_bytes_beside(prefix, SB_CHECKPOINT_SUFFIX);
    process->analysed = (uint32_t)sb_max(process->analysed, process->dropped);
    process->files.segment_count =
        (uint32_t)sb_max(process->files.segment_count, process->dropped + 1);
    sb_totals_answer(prefix);
    if (process->dropped)
        sb_held_set(prefix, SB_HELD_FOR_CHECKPOINT, 0);
}

void sb_retained_look(struct sb_retained *process)
{
    const char *prefix = process->files.prefix;
    sb_count_new_segments(&process->files);
    for (uint64_t bytes; (bytes = sb_packed_bytes(prefix, process->packed)); process->packed++)
        process->packed_bytes += bytes;
}

bool sb_retained_is_large(const struct sb_retained *process)
{
    return process->packed_bytes > process->most_packed_bytes / 2;
}

bool sb_retained_is_behind(const struct sb_retained *process)
{
    return process->reading && process->analysed + 1 < process->files.segment_count;
}

static void begin_reading(struct sb_retained *process)
{
    static bool is_nice;
    if (!is_nice && nice(NICENESS) < 0)
        errno = 0;
    is_nice = true;
    struct sb_analysis *analysis = process->setting->analysis;
    process->reading =
        sb_reading_open(process->files.prefix, &analysis->options, analysis->symbols);
}

static void stop_reading(struct sb_retained *process)
{
    sb_reading_close(process->reading);
    process->reading = NULL;
}

bool sb_retained_analyse(struct sb_retained *process)
{
    uint32_t count = (uint32_t)sb_min(process->files.segment_count,
                                      process->analysed + 1ULL + SEGMENTS_PER_TURN);
    if (process->has_failed || process->has_ended || process->analysed + 1 >= count)
        return false;
    if (!process->reading)
        begin_reading(process);
    /* A report meets the same fault, and tells of it. */
    process->has_failed = !sb_reading_advance(process->reading, count);
    if (process->has_failed)
        stop_reading(process);
    else
        process->analysed = count - 1;
    sb_claim_renew(process->claim);
    return true;
}

struct sb_room sb_retained_room(const struct sb_retained *process)
{
    return (struct sb_room){process->files, process->packed, process->packed_bytes,
                            process->setting->max_bytes};
}

static int save_totals(const struct sb_retained *process, struct sb_partials *partials)
{
    struct sb_symbols *symbols = process->setting->analysis->symbols;
    if (partials->processes.items->status)
        return partials->processes.items->status;
    sb_partials_add_symbols(partials, sb_symbols_export(symbols, false));
    return sb_totals_save(partials, sb_retained_room(process));
}

/* Finishing uses the reading up, so a copy of this process does it. A backlog is left out, as it
 * would be read again in its turn, and so would only grow. */
static void update_totals(struct sb_retained *process, bool saves_symbols)
{
    uint64_t start_ns = sb_clock_now_ns();
    pid_t child = fork();
    if (child == 0) {
        struct sb_partials partials = {0};
        bool is_behind = sb_retained_is_behind(process);
        sb_retained_look(process);
        sb_reading_finish(process->reading,
                          is_behind ? process->analysed + 1 : process->files.segment_count, NULL,
                          &partials);
        int status = save_totals(process, &partials);
        if (saves_symbols)
            sb_symbols_save(process->setting->analysis->symbols, process->setting->folder);
        _exit(status != 0);
    }
    int status = 1;
    if (child > 0 && waitpid(child, &status, 0) == child && status == 0) {
        process->summed = process->analysed;
        process->most_packed_bytes = most_packed_bytes(process);
        if (process->claim < 0)
            process->claim = sb_claim_take(process->files.prefix);
    }
    uint64_t pause_ns = (sb_clock_now_ns() - start_ns) * TOTALS_TIME_FRACTION;
    process->totals_due_ns = sb_clock_now_ns() + sb_max(pause_ns, TOTALS_EVERY_NS);
}

/* Drops an eighth at a time, as each drop rewrites the checkpoint. The newest finished segment
 * stays. */
static void drop_oldest(struct sb_retained *process)
{
    const char *prefix = process->files.prefix;
    uint32_t first_kept = process->dropped;
    uint64_t kept_bytes = process->packed_bytes;
    while (kept_bytes > process->most_packed_bytes / 8 * 7 && first_kept + 1 < process->packed &&
           first_kept < process->analysed)
        kept_bytes = sb_minus_or_zero(kept_bytes, sb_packed_bytes(prefix, first_kept++));
    if (first_kept == process->dropped || first_kept == process->tried)
        return;
    process->tried = first_kept;
    if (first_kept > process->summed)
        update_totals(process, true);
    if (first_kept > process->summed)
        return;
    uint64_t old_checkpoint_bytes = sb_bytes_beside(prefix, SB_CHECKPOINT_SUFFIX);
    /* A checkpoint gains at most what the segments held, and the calls that it carries. */
    uint64_t wanted_bytes =
        old_checkpoint_bytes + process->packed_bytes - kept_bytes + SB_MAX_SEGMENT_BYTES;
    /* Without room, the shim stops at the limit and the report says so. */
    if (sb_drop_segments_within(sb_retained_room(process), first_kept, wanted_bytes) == 0) {
        process->dropped = first_kept;
        process->packed_bytes =
            kept_bytes + sb_bytes_beside(prefix, SB_CHECKPOINT_SUFFIX) - old_checkpoint_bytes;
    }
}

void sb_retained_tend(struct sb_retained *process)
{
    const char *prefix = process->files.prefix;
    bool is_asked =
        process->claim >= 0 && !sb_retained_is_behind(process) && sb_totals_take_request(prefix);
    bool is_due = process->claim >= 0 && sb_clock_now_ns() >= process->totals_due_ns;
    if (process->reading && (is_asked || is_due))
        update_totals(process, false);
    if (is_asked)
        sb_totals_answer(prefix);
    if (process->reading && process->packed_bytes > process->most_packed_bytes)
        drop_oldest(process);
}

void sb_retained_finish(struct sb_retained *process, struct sb_reading_progress *progress)
{
    const struct sb_retention_setting *setting = process->setting;
    if (process->reading) {
        struct sb_partials own = {0};
        sb_retained_look(process);
        sb_reading_finish(process->reading, process->files.segment_count, progress, &own);
        process->reading = NULL;
        if (process->claim >= 0) {
            save_totals(process, &own);
            sb_symbols_save(setting->analysis->symbols, setting->folder);
        }
        sb_partials_add(&setting->analysis->partials, *own.processes.items);
        own.processes.count = 0;
        sb_partials_free(&own);
    }
    sb_retained_stop(process);
}

void sb_retained_stop(struct sb_retained *process)
{
    stop_reading(process);
    process->has_ended = true;
    sb_claim_drop(process->files.prefix, process->claim);
    process->claim = -1;
}
