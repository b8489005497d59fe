#include "recording/reader.h"

#include "recording/segment.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define UNDEFINED "a record uses an id that was not defined"
#define BAD_TIME "a time is out of range"
#define BAD_KIND "a record is of an unknown kind"

struct open_call {
    bool is_open;
    uint64_t entry_ns;
};

struct sb_reader {
    char *prefix;
    uint32_t segment_count;
    uint32_t sequence;
    struct sb_segment segment;
    size_t offset;
    bool finished;
    bool cut_off;
    struct sb_definitions definitions;
    SB_LIST(struct open_call) open_calls; /* by thread */
};

static struct open_call *open_call_of(struct sb_reader *reader, uint32_t thread)
{
    if (!thread || thread >= reader->definitions.threads.count)
        return NULL;
    while (reader->open_calls.count <= thread)
        (void)SB_APPEND(reader->open_calls);
    return &reader->open_calls.items[thread];
}

static const char *check_detail(const struct sb_definitions *all, const struct sb_call_record *call)
{
    const union sb_call_detail *detail = &call->detail;
    enum sb_action action = all->apis.items[call->api].action;
    if (action == SB_ACTION_KERNEL)
        return detail->launch.name_string < all->strings.count ? NULL : UNDEFINED;
    if (sb_action_moves_bytes(action))
        return detail->copy.source_kind < SB_MEMORY_KIND_COUNT &&
                       detail->copy.destination_kind < SB_MEMORY_KIND_COUNT
                   ? NULL
                   : BAD_KIND;
    if (action == SB_ACTION_CALLBACK && detail->subject.handle >= all->stacks.count)
        return UNDEFINED;
    return detail->subject.context < all->contexts.count &&
                   detail->subject.name_string < all->strings.count
               ? NULL
               : UNDEFINED;
}

static const char *check_call(struct sb_reader *reader, const struct sb_call_record *call)
{
    const struct sb_definitions *all = &reader->definitions;
    struct open_call *open = open_call_of(reader, call->thread);
    if (!open || !call->api || call->api >= all->apis.count || call->stack >= all->stacks.count ||
        call->stream >= all->streams.count || call->range >= all->ranges.count)
        return UNDEFINED;
    if (open->is_open)
        return "a thread is in two calls at once";
    if (call->entry_ns >= SB_MAX_TIME_NS)
        return BAD_TIME;
    *open = (struct open_call){.is_open = true, .entry_ns = call->entry_ns};
    return check_detail(all, call);
}

static const char *check_return(struct sb_reader *reader, const struct sb_return_record *returned)
{
    struct open_call *open = open_call_of(reader, returned->thread);
    if (!open || returned->detail.poll.stream >= reader->definitions.streams.count)
        return UNDEFINED;
    if (!open->is_open)
        return "a return has no call";
    open->is_open = false;
    bool in_range = returned->return_ns >= open->entry_ns && returned->return_ns < SB_MAX_TIME_NS;
    return in_range ? NULL : BAD_TIME;
}

static const char *check_stream(const struct sb_reader *reader, uint32_t stream)
{
    return stream && stream < reader->definitions.streams.count ? NULL : UNDEFINED;
}

static const char *check_span(const struct sb_reader *reader, const struct sb_span_record *span)
{
    if (span->kind >= SB_SPAN_KIND_COUNT)
        return BAD_KIND;
    if (span->kind == SB_SPAN_KERNEL &&
        span->detail.launch.name_string >= reader->definitions.strings.count)
        return UNDEFINED;
    return span->start_ns <= span->end_ns && span->end_ns < SB_MAX_TIME_NS ? NULL : BAD_TIME;
}

/* Returns NULL, or what is wrong with the record. */
static const char *check(struct sb_reader *reader, const union sb_record *record)
{
    if (!reader->definitions.process.header.type)
        return "it does not begin with its process";
    switch (record->header.type) {
    case SB_RECORD_CALL:
        return check_call(reader, &record->call);
    case SB_RECORD_RETURN:
        return check_return(reader, &record->returned);
    case SB_RECORD_PROGRESS:
        if ((record->progress.pending_ns | record->progress.done_ns) >= SB_MAX_TIME_NS)
            return BAD_TIME;
        return check_stream(reader, record->progress.stream);
    case SB_RECORD_SPAN:
        return check_span(reader, &record->span);
    case SB_RECORD_HEARTBEAT:
        return record->heartbeat.now_ns < SB_MAX_TIME_NS ? NULL : BAD_TIME;
    case SB_RECORD_NOTE:
        if (record->note.kind >= SB_NOTE_KIND_COUNT)
            return BAD_KIND;
        return record->note.text_string < reader->definitions.strings.count ? NULL : UNDEFINED;
    case SB_RECORD_STREAM_END:
        return check_stream(reader, record->stream_end.stream);
    case SB_RECORD_END:
        return record->end.end_ns < SB_MAX_TIME_NS ? NULL : BAD_TIME;
    default:
        return "a record is of an unknown type";
    }
}

static int stop(struct sb_reader *reader, bool cut_off)
{
    reader->finished = true;
    reader->cut_off = cut_off || reader->segment.cut_off;
    return 0;
}

static bool more_segments_were_listed(const struct sb_reader *reader)
{
    return reader->sequence + 1 < reader->segment_count;
}

/* Stops at the segments that were there at the start, or a live recording would never end. */
static int next_segment(struct sb_reader *reader, struct sb_error *error)
{
    if (!more_segments_were_listed(reader))
        return stop(reader, false);
    int status = sb_segment_load(&reader->segment, reader->prefix, ++reader->sequence, error);
    reader->offset = sizeof(struct sb_segment_header);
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

/* Takes one record. Returns 1 if it is for the caller, else 0 or a negative errno. */
static int step(struct sb_reader *reader, union sb_record *record, struct sb_error *error)
{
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
    if (header.type == SB_RECORD_NEXT_SEGMENT)
        return next_segment(reader, error);

    bool is_definition = header.type <= SB_RECORD_PROCESS;
    if (!is_definition)
        sb_widen_record(record, sizeof *record, at, bytes);
    const char *problem = is_definition
                              ? sb_definitions_add(&reader->definitions, header.type, at, bytes)
                              : check(reader, record);
    if (problem)
        return damaged(reader, problem, error);
    reader->offset += bytes;
    reader->finished = header.type == SB_RECORD_END;
    return !is_definition;
}

int sb_reader_next(struct sb_reader *reader, union sb_record *record, struct sb_error *error)
{
    int status = 0;
    while (!status && !reader->finished)
        status = step(reader, record, error);
    return status;
}

int sb_reader_open(const struct sb_process_files *files, struct sb_reader **out,
                   struct sb_error *error)
{
    struct sb_reader *reader = sb_allocate(sizeof *reader);
    reader->prefix = sb_duplicate(files->prefix);
    reader->segment_count = files->segment_count;
    reader->offset = sizeof(struct sb_segment_header);
    sb_definitions_init(&reader->definitions);

    int status = sb_segment_load(&reader->segment, reader->prefix, 0, error);
    if (status == -ENOENT)
        status = sb_fail(error, ENOENT, "the first segment of %s is missing", reader->prefix);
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
    free(reader->open_calls.items);
    free(reader->prefix);
    free(reader);
}
