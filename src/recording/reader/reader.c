#include "recording/reader/reader.h"

#include "recording/reader/record_check.h"
#include "recording/reader/segment.h"
#include "support/times.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct sb_reader {
    char *prefix;
    uint32_t segment_count;
    uint32_t sequence;
    struct sb_segment segment;
    size_t offset;
    bool more_follow;
    bool between_segments;
    bool finished;
    bool cut_off;
    struct sb_checkpoint_header checkpoint; /* zeros if there is none */
    sb_bytes *definitions_copy;
    struct sb_definitions definitions;
    struct sb_record_checker checker;
    char range_name[SB_MAX_RANGE_NAME_BYTES + 1];
};

static int stop(struct sb_reader *reader, bool cut_off)
{
    reader->finished = true;
    reader->cut_off = cut_off || reader->segment.cut_off;
    return 0;
}

static bool may_load_next(const struct sb_reader *reader)
{
    return reader->sequence + 1ULL < reader->segment_count;
}

static bool more_segments_were_listed(const struct sb_reader *reader)
{
    return reader->more_follow || may_load_next(reader);
}

static bool was_dropped(struct sb_reader *reader, struct sb_error *error)
{
    struct sb_segment_header header = {0};
    bool has_checkpoint = sb_segment_load_checkpoint(&reader->segment, reader->prefix, error) == 0;
    if (has_checkpoint)
        memcpy(&header, reader->segment.bytes, sizeof header);
    return has_checkpoint && header.sequence >= reader->sequence;
}

/* Stops at the segments that were there at the start, or a live recording would never end. */
static int next_segment(struct sb_reader *reader, struct sb_error *error)
{
    reader->between_segments = false;
    if (!may_load_next(reader))
        return stop(reader, false);
    int status = sb_segment_load(&reader->segment, reader->prefix, ++reader->sequence, error);
    reader->offset = sizeof(struct sb_segment_header);
    if (status == -ENOENT && was_dropped(reader, error))
        return sb_fail(error, ESTALE, "%s loses its oldest detail faster than that can be read",
                       reader->prefix);
    if (status == -ENOENT)
        return stop(reader, true);
    if (!status && !reader->segment.size)
        return stop(reader, more_segments_were_listed(reader));
    return status;
}

static int damaged(const struct sb_reader *reader, const char *problem, struct sb_error *error)
{
    return sb_fail(error, EBADMSG, "%s is damaged at byte %zu: %s", reader->segment.path,
                   reader->offset, problem);
}

/* The few activity records of calls from before the checkpoint are lost, and their marks stand in
 * for them. */
static uint64_t renumber(const struct sb_checkpoint_header *checkpoint, uint64_t call)
{
    return call > checkpoint->calls_before
               ? call - checkpoint->calls_before + checkpoint->carried_calls
               : 0;
}

static void name_range(struct sb_reader *reader, struct sb_range_begin *begin, const uint8_t *at)
{
    const char *defined = sb_string(&reader->definitions, begin->record.name_string);
    size_t bytes =
        sb_min(defined ? strlen(defined) : begin->record.name_bytes, SB_MAX_RANGE_NAME_BYTES);
    if (bytes)
        memcpy(reader->range_name, defined ? defined : (const char *)at + sizeof begin->record,
               bytes);
    reader->range_name[bytes] = '\0';
    begin->name = reader->range_name;
}

uint32_t sb_reader_version(const struct sb_reader *reader)
{
    struct sb_segment_header header = {0};
    if (reader->segment.size >= sizeof header)
        memcpy(&header, reader->segment.bytes, sizeof header);
    return header.version;
}

/* Takes one record. Returns 1 if it is for the caller, else 0 or a negative errno. */
static int step(struct sb_reader *reader, union sb_record *record, struct sb_error *error)
{
    if (reader->between_segments)
        return next_segment(reader, error);
    const uint8_t *at = reader->segment.bytes + reader->offset;
    size_t left_bytes = reader->segment.size - reader->offset;
    struct sb_record_header header;
    /* Packing drops the unwritten end of a killed process's segment, so that may end anywhere. */
    if (left_bytes < sizeof header)
        return stop(reader, left_bytes || more_segments_were_listed(reader));
    memcpy(&header, at, sizeof header);
    if (header.type == SB_RECORD_UNWRITTEN)
        return stop(reader, more_segments_were_listed(reader));
    size_t bytes = (size_t)header.words * SB_WORD_BYTES;
    if (!bytes)
        return damaged(reader, "a record has no length", error);
    if (bytes > left_bytes)
        return stop(reader, true);
    if (header.type == SB_RECORD_NEXT_SEGMENT) {
        reader->between_segments = true;
        return 0;
    }

    bool is_definition = header.type <= SB_RECORD_PROCESS || header.type == SB_RECORD_SOURCE ||
                         header.type == SB_RECORD_GRAPH || header.type == SB_RECORD_COMMUNICATOR;
    if (!is_definition)
        sb_widen_record(record, sizeof *record, at, bytes);
    const char *problem = is_definition
                              ? sb_definitions_add(&reader->definitions, header.type, at, bytes)
                              : sb_check_record(&reader->checker, record);
    if (problem == sb_unknown_type && sb_reader_version(reader) >= SB_FIRST_EXTENSIBLE_VERSION) {
        reader->offset += bytes;
        return 0;
    }
    if (problem)
        return damaged(reader, problem, error);
    if (is_definition && reader->definitions_copy)
        sb_bytes_append(reader->definitions_copy, at, bytes);
    if (header.type == SB_RECORD_ACTIVITY)
        record->activity.call = renumber(&reader->checkpoint, record->activity.call);
    if (header.type == SB_RECORD_RANGE_BEGIN)
        name_range(reader, &record->range_begin, at);
    reader->offset += bytes;
    reader->finished = header.type == SB_RECORD_END;
    return !is_definition;
}

int sb_reader_next(struct sb_reader *reader, union sb_record *record, struct sb_error *error)
{
    int status = 0;
    while (!status && !reader->finished) {
        if (reader->between_segments && reader->more_follow && !may_load_next(reader))
            return 0;
        status = step(reader, record, error);
    }
    return status;
}

void sb_reader_allow(struct sb_reader *reader, uint32_t segment_count, bool more_follow)
{
    reader->segment_count = segment_count;
    reader->more_follow = more_follow;
}

void sb_reader_rest(struct sb_reader *reader)
{
    if (reader->between_segments)
        sb_segment_free(&reader->segment);
}

bool sb_reader_has_ended(const struct sb_reader *reader)
{
    return reader->finished;
}

const struct sb_checkpoint_header *sb_reader_checkpoint(const struct sb_reader *reader)
{
    return reader->checkpoint.segment.version ? &reader->checkpoint : NULL;
}

static int enter_checkpoint(struct sb_reader *reader, struct sb_error *error)
{
    memcpy(&reader->checkpoint, reader->segment.bytes, sizeof reader->checkpoint);
    reader->offset = sizeof reader->checkpoint;
    reader->sequence = reader->checkpoint.segment.sequence;
    return reader->checkpoint.kept_from_ns > SB_MAX_TIME_NS ? damaged(reader, SB_BAD_TIME, error)
                                                            : 0;
}

/* A checkpoint is written before the segments that it stands for are removed, oldest first. So if
 * the first segment is there, either start is sound, and if it is not, the checkpoint is. */
static int load_start(struct sb_reader *reader, struct sb_error *error)
{
    reader->offset = sizeof(struct sb_segment_header);
    int status = sb_segment_load(&reader->segment, reader->prefix, 0, error);
    if (status != -ENOENT)
        return status;
    status = sb_segment_load_checkpoint(&reader->segment, reader->prefix, error);
    if (status == -ENOENT)
        return sb_fail(error, ENOENT, "the first segment of %s is missing", reader->prefix);
    return status ? status : enter_checkpoint(reader, error);
}

static int seek_to_start(struct sb_reader *reader, const sb_bytes *checkpoint,
                         struct sb_error *error)
{
    reader->segment = (struct sb_segment){
        .path = sb_duplicate(reader->prefix),
        .bytes = memcpy(sb_allocate(checkpoint->count), checkpoint->items, checkpoint->count),
        .capacity = checkpoint->count,
        .size = checkpoint->count,
    };
    return enter_checkpoint(reader, error);
}

int sb_reader_open(const struct sb_process_files *files, struct sb_reader **out,
                   struct sb_error *error)
{
    return sb_reader_open_copying(files, NULL, out, error);
}

int sb_reader_open_copying(const struct sb_process_files *files, sb_bytes *definitions,
                           struct sb_reader **out, struct sb_error *error)
{
    struct sb_reader *reader = sb_allocate(sizeof *reader);
    reader->prefix = sb_duplicate(files->prefix);
    reader->segment_count = files->segment_count;
    reader->definitions_copy = definitions;
    sb_definitions_init(&reader->definitions);
    reader->checker.definitions = &reader->definitions;

    int status = files->seek_checkpoint ? seek_to_start(reader, files->seek_checkpoint, error)
                                        : load_start(reader, error);
    reader->finished = !reader->segment.size;
    union sb_record unused;
    while (!status && !reader->definitions.process.header.type)
        status = reader->finished ? sb_fail(error, ENODATA, "%s ends before its first record",
                                            reader->segment.path)
                                  : step(reader, &unused, error);
    if (status) {
        sb_reader_close(reader);
        return status;
    }
    *out = reader;
    return 0;
}

const struct sb_definitions *sb_reader_definitions(const struct sb_reader *reader)
{
    return &reader->definitions;
}

bool sb_reader_was_cut_off(const struct sb_reader *reader)
{
    return reader->cut_off;
}

void sb_reader_close(struct sb_reader *reader)
{
    if (!reader)
        return;
    sb_definitions_free(&reader->definitions);
    sb_segment_free(&reader->segment);
    free(reader->checker.threads.items);
    free(reader->prefix);
    free(reader);
}

uint64_t sb_record_time(const union sb_record *record)
{
    switch (record->header.type) {
    case SB_RECORD_CALL:
        return record->call.entry_ns;
    case SB_RECORD_RETURN:
        return record->returned.return_ns;
    case SB_RECORD_PROGRESS:
        return record->progress.done_ns;
    case SB_RECORD_RANGE_BEGIN:
        return record->range_begin.record.begin_ns;
    case SB_RECORD_RANGE_END:
        return record->range_end.end_ns;
    case SB_RECORD_HEARTBEAT:
        return record->heartbeat.now_ns;
    case SB_RECORD_HOST_SAMPLE:
        return record->sample.at_ns;
    case SB_RECORD_NCCL_ENTRY:
    case SB_RECORD_NCCL_LAUNCH:
        return record->nccl.at_ns;
    case SB_RECORD_NCCL_RETURN:
        return record->nccl_return.return_ns;
    case SB_RECORD_END:
        return record->end.end_ns;
    default:
        return 0;
    }
}

uint64_t sb_latest_time_in(const struct sb_segment *segment)
{
    uint64_t latest_ns = 0;
    for (size_t offset = sizeof(struct sb_segment_header), bytes;
         offset + SB_WORD_BYTES <= segment->size; offset += bytes) {
        union sb_record record;
        memcpy(&record.header, segment->bytes + offset, sizeof record.header);
        bytes = (size_t)record.header.words * SB_WORD_BYTES;
        if (!record.header.type || !bytes || bytes > segment->size - offset)
            break;
        sb_widen_record(&record, sizeof record, segment->bytes + offset, bytes);
        if (sb_record_time(&record) > latest_ns)
            latest_ns = sb_record_time(&record);
    }
    return latest_ns;
}

uint64_t sb_last_recorded_ns(const struct sb_process_files *files)
{
    struct sb_segment segment = {0};
    struct sb_error ignored;
    uint64_t latest_ns = 0;
    for (uint32_t count = files->segment_count; count && !latest_ns; count--) {
        if (sb_segment_load(&segment, files->prefix, count - 1, &ignored) < 0)
            break;
        latest_ns = sb_latest_time_in(&segment);
    }
    sb_segment_free(&segment);
    return latest_ns;
}
