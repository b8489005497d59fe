#include "analysis/reading.h"

#include "analysis/partial/merge.h"
#include "analysis/process.h"
#include "support/text.h"
#include "support/times.h"

#include <errno.h>
#include <stdlib.h>

struct sb_process_reading {
    char *prefix;
    const struct sb_analysis_options *options;
    struct sb_job_state state;
    struct sb_result *name_owner;
    struct sb_reading_progress *progress;
    uint32_t segments_read;
    struct sb_reader *reader;
    struct sb_pass *pass;
    struct sb_packed_partial partial; /* all but its bytes, until it is finished */
    struct sb_error error;
};

struct sb_process_reading *sb_reading_open(const char *prefix,
                                           const struct sb_analysis_options *options,
                                           struct sb_symbols *symbols)
{
    struct sb_process_reading *reading = sb_allocate(sizeof *reading);
    reading->prefix = sb_duplicate(prefix);
    reading->options = options;
    reading->state = sb_job_state_begin(symbols);
    reading->partial = (struct sb_packed_partial){sb_file_name(reading->prefix), .rank = -1};
    return reading;
}

void sb_reading_share_names(struct sb_process_reading *reading, struct sb_result *result)
{
    reading->name_owner = result;
    reading->state.tallies.result->strings = result->strings;
}

static void hand_names_back(struct sb_process_reading *reading)
{
    struct sb_result *own = reading->state.tallies.result;
    reading->name_owner->strings = own->strings;
    own->strings = (struct sb_string_pool){0};
    SB_EACH (allocation, own->allocations)
        *SB_APPEND(reading->name_owner->allocations) = *allocation;
    own->allocations.count = 0;
}

static void count_segments(struct sb_process_reading *reading, uint32_t read)
{
    uint64_t more = sb_minus_or_zero(read, reading->segments_read);
    reading->segments_read += (uint32_t)more;
    struct sb_reading_progress *progress = reading->progress;
    uint64_t done = progress ? atomic_fetch_add(&progress->done, more) + more : 0;
    if (progress && progress->total && reading->options->show_progress)
        reading->options->show_progress(sb_min(done, progress->total), progress->total);
}

static void count_skipped(void *reading, uint32_t segments)
{
    count_segments(reading, segments - 1);
}

static void identify(struct sb_process_reading *reading)
{
    const struct sb_definitions *definitions = sb_reader_definitions(reading->reader);
    const struct sb_process_record *record = &definitions->process;
    struct sb_packed_partial *partial = &reading->partial;
    partial->host = sb_intern(&reading->state.tallies.result->strings,
                              sb_string(definitions, record->host_string));
    partial->pid = record->pid;
    partial->rank = record->rank < 0 ? -1 : record->rank;
    partial->world_size = record->world_size;
    partial->start_ns = record->start_ns;
    partial->start_unix_ns = record->start_unix_ns;
    partial->launchers_id = record->launchers_id;
}

void sb_read_identity(const struct sb_process_files *files, struct sb_partials *identities,
                      struct sb_partials *partials)
{
    struct sb_process_reading *reading = sb_reading_open(files->prefix, NULL, NULL);
    reading->partial.status = sb_reader_open(files, &reading->reader, &reading->error);
    if (reading->partial.status)
        reading->partial.problem = reading->error.message;
    else
        identify(reading);
    sb_partials_add(reading->partial.status ? partials : identities, reading->partial);
    sb_reading_close(reading);
}

static int seek(struct sb_process_reading *reading, struct sb_process_files files, uint64_t from_ns)
{
    struct sb_seek_cache own = {0};
    struct sb_seek_cache *cache = reading->options->seek_cache;
    files.seek_checkpoint = sb_seek(cache ? cache : &own, &files, from_ns, count_skipped, reading);
    sb_reader_close(reading->reader);
    reading->reader = NULL;
    int status = sb_reader_open(&files, &reading->reader, &reading->error);
    sb_seek_cache_free(&own);
    return status;
}

static int begin(struct sb_process_reading *reading, uint32_t segment_count)
{
    const struct sb_analysis_options *options = reading->options;
    struct sb_process_files files = {reading->prefix, segment_count, NULL};
    int status = sb_reader_open(&files, &reading->reader, &reading->error);
    if (status)
        return status;
    identify(reading);
    uint64_t start_ns = reading->partial.start_ns;
    uint64_t from_ns = options->from_ns ? start_ns + sb_min(options->from_ns, SB_MAX_TIME_NS) : 0;
    if (options->last_ns)
        from_ns = sb_max(from_ns, sb_minus_or_zero(sb_last_recorded_ns(&files), options->last_ns));
    if (from_ns && (status = seek(reading, files, from_ns)))
        return status;
    const struct sb_checkpoint_header *checkpoint = sb_reader_checkpoint(reading->reader);
    uint32_t first = checkpoint ? checkpoint->segment.sequence : 0;
    count_segments(reading, first);
    reading->segments_read = first;
    reading->pass = sb_pass_begin(reading->reader, options, from_ns, &reading->state);
    return 0;
}

static int read_on(struct sb_process_reading *reading, uint32_t segment_count, bool to_end)
{
    int status = reading->partial.status;
    if (!status && !reading->pass)
        status = begin(reading, segment_count);
    while (!status && !sb_reader_has_ended(reading->reader) &&
           (to_end || reading->segments_read + 1 < segment_count)) {
        uint32_t count = reading->segments_read + 1;
        sb_reader_allow(reading->reader, count, count < segment_count);
        status = sb_pass_read(reading->pass, reading->reader, &reading->error);
        count_segments(reading, count);
    }
    return reading->partial.status = status;
}

bool sb_reading_advance(struct sb_process_reading *reading, uint32_t segment_count)
{
    if (read_on(reading, segment_count, false))
        return false;
    sb_reader_rest(reading->reader);
    return !sb_reader_has_ended(reading->reader);
}

static void end_pass(struct sb_process_reading *reading)
{
    if (!reading->pass)
        return;
    sb_pass_end(reading->pass, reading->reader);
    reading->pass = NULL;
    const struct sb_process *process = reading->state.tallies.result->processes.items;
    reading->partial.wall_ns = process->wall_ns;
    reading->partial.ended = process->ended;
    reading->partial.cut_off = sb_reader_was_cut_off(reading->reader);
}

static void finish(struct sb_process_reading *reading, uint32_t segment_count, bool packs,
                   struct sb_partials *partials)
{
    struct sb_packed_partial *partial = &reading->partial;
    read_on(reading, segment_count, true);
    end_pass(reading);
    if (packs && !partial->status && !sb_pack_partial(&reading->state, &partial->packed))
        partial->status =
            sb_fail(&reading->error, EFBIG, "the totals of %s are too large", reading->prefix);
    partial->problem = partial->status ? reading->error.message : NULL;
    sb_partials_add(partials, *partial);
}

void sb_reading_finish(struct sb_process_reading *reading, uint32_t segment_count,
                       struct sb_reading_progress *progress, struct sb_partials *partials)
{
    reading->progress = progress;
    finish(reading, segment_count, true, partials);
    sb_reading_close(reading);
}

struct sb_job_state sb_reading_finish_alone(struct sb_process_reading *reading,
                                            uint32_t segment_count,
                                            struct sb_reading_progress *progress,
                                            struct sb_partials *partials)
{
    reading->progress = progress;
    finish(reading, segment_count, false, partials);
    struct sb_job_state state = reading->state;
    reading->state = (struct sb_job_state){0};
    sb_reading_close(reading);
    return state;
}

void sb_reading_close(struct sb_process_reading *reading)
{
    if (!reading)
        return;
    end_pass(reading);
    sb_reader_close(reading->reader);
    if (reading->name_owner)
        hand_names_back(reading);
    sb_job_state_free(&reading->state);
    free(reading->prefix);
    free(reading);
}
