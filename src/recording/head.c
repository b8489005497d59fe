#include "recording/head.h"

#include "recording/budget.h"
#include "recording/pack.h"
#include "recording/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A call that later records still speak of: it is open, or its mark is pending. */
struct carried_call {
    struct sb_call_record entry;
    struct sb_return_record exit;
    uint64_t order;
};

typedef SB_LIST(struct carried_call) carried_calls;

struct pending_marks {
    carried_calls calls;
    size_t done;
};

struct carrier {
    sb_bytes bytes;
    struct sb_head_header header;
    carried_calls open;                    /* by thread; no entry type if it has none open */
    SB_LIST(struct pending_marks) streams; /* by id */
    uint64_t return_count;
};

static struct pending_marks *marks_of(struct carrier *carrier, uint32_t stream)
{
    while (carrier->streams.count <= stream)
        (void)SB_APPEND(carrier->streams);
    return &carrier->streams.items[stream];
}

static void finish_marks(struct pending_marks *marks, size_t count)
{
    size_t left = marks->calls.count - marks->done;
    marks->done += count < left ? count : left;
    left = marks->calls.count - marks->done;
    if (marks->done > left) {
        memmove(marks->calls.items, marks->calls.items + marks->done,
                left * sizeof *marks->calls.items);
        marks->calls.count = left;
        marks->done = 0;
    }
}

/* Takes a record as the reader widened it. */
static void keep(struct carrier *carrier, const void *record, size_t bytes)
{
    struct sb_record_header header;
    memcpy(&header, record, sizeof header);
    header.words = (uint16_t)(bytes / SB_WORD_BYTES);
    sb_bytes_append(&carrier->bytes, &header, sizeof header);
    sb_bytes_append(&carrier->bytes, (const uint8_t *)record + sizeof header,
                    bytes - sizeof header);
}

static void take_return(struct carrier *carrier, const struct sb_return_record *returned)
{
    struct carried_call *call = &carrier->open.items[returned->thread];
    if (returned->flags & SB_RETURN_MARKED && call->entry.stream) {
        struct pending_marks *marks = marks_of(carrier, call->entry.stream);
        *SB_APPEND(marks->calls) =
            (struct carried_call){call->entry, *returned, carrier->return_count++};
    }
    call->entry.header.type = SB_RECORD_UNWRITTEN;
    if (returned->return_ns >= carrier->header.kept_from_ns)
        carrier->header.kept_from_ns = returned->return_ns + 1;
}

static void take(struct carrier *carrier, const union sb_record *record)
{
    switch (record->header.type) {
    case SB_RECORD_CALL:
        while (carrier->open.count <= record->call.thread)
            (void)SB_APPEND(carrier->open);
        carrier->open.items[record->call.thread].entry = record->call;
        carrier->header.calls_before++;
        break;
    case SB_RECORD_RETURN:
        take_return(carrier, &record->returned);
        break;
    case SB_RECORD_PROGRESS:
        finish_marks(marks_of(carrier, record->progress.stream), record->progress.marks);
        break;
    case SB_RECORD_STREAM_END:
        finish_marks(marks_of(carrier, record->stream_end.stream), SIZE_MAX);
        break;
    case SB_RECORD_NOTE:
        keep(carrier, &record->note, sizeof record->note);
        break;
    default:
        break;
    }
}

static int by_order(const void *left, const void *right)
{
    const struct carried_call *a = left;
    const struct carried_call *b = right;
    return (a->order > b->order) - (a->order < b->order);
}

static void close_head(struct carrier *carrier)
{
    carried_calls all = {0};
    SB_EACH (marks, carrier->streams)
        for (size_t i = marks->done; i < marks->calls.count; i++)
            *SB_APPEND(all) = marks->calls.items[i];
    SB_SORT(all, by_order);
    SB_EACH (call, carrier->open)
        if (call->entry.header.type)
            *SB_APPEND(all) = *call;
    SB_EACH (call, all) {
        keep(carrier, &call->entry, sizeof call->entry);
        if (call->exit.header.type)
            keep(carrier, &call->exit, sizeof call->exit);
    }
    carrier->header.carried_calls = all.count;
    free(all.items);
    struct sb_next_segment_record link = {.header.type = SB_RECORD_NEXT_SEGMENT};
    keep(carrier, &link, sizeof link);
    memcpy(carrier->bytes.items, &carrier->header, sizeof carrier->header);
}

/* Also yields the first segment that the head so far does not stand for. */
static int gather(struct carrier *carrier, const struct sb_process_files *files,
                  uint32_t *first_dropped, struct sb_error *error)
{
    sb_bytes_append(&carrier->bytes, &carrier->header, sizeof carrier->header);
    struct sb_reader *reader = NULL;
    int status = sb_reader_open_copying(files, &carrier->bytes, &reader, error);
    if (status)
        return status;
    const struct sb_head_header *earlier = sb_reader_head(reader);
    *first_dropped = earlier ? earlier->segment.sequence + 1 : 0;
    carrier->header.calls_before = earlier ? earlier->calls_before - earlier->carried_calls : 0;
    carrier->header.kept_from_ns = earlier ? earlier->kept_from_ns : 0;
    sb_reader_allow(reader, files->segment_count, true);
    union sb_record record;
    while ((status = sb_reader_next(reader, &record, error)) > 0)
        take(carrier, &record);
    if (!status && (sb_reader_has_ended(reader) || *first_dropped >= files->segment_count))
        status = sb_fail(error, EINVAL, "%s does not go on past the segments to be dropped",
                         files->prefix);
    sb_reader_close(reader);
    if (!status)
        close_head(carrier);
    if (carrier->bytes.count > SB_MAX_HEAD_BYTES)
        status = sb_fail(error, EFBIG, "%s has too many names and stacks to carry", files->prefix);
    return status;
}

int sb_drop_segments(const char *prefix, uint32_t first_kept, struct sb_error *error)
{
    struct carrier carrier = {.header.segment = {SB_SEGMENT_MAGIC, SB_FORMAT_VERSION, 0}};
    carrier.header.segment.sequence = first_kept - 1;
    struct sb_process_files files = {(char *)prefix, first_kept};
    char *head = sb_format("%s" SB_HEAD_SUFFIX, prefix);
    int64_t freed_bytes = (int64_t)sb_file_disk_bytes(head);
    uint32_t sequence = 0;
    int status = gather(&carrier, &files, &sequence, error);
    if (!status && (status = sb_write_packed(head, carrier.bytes.items, carrier.bytes.count)))
        sb_fail(error, -status, "cannot write %s: %s", head, strerror(-status));
    if (!status) {
        for (; sequence < first_kept; sequence++) {
            char *path = sb_segment_path(prefix, sequence, SB_PACKED_SUFFIX);
            uint64_t bytes = sb_file_disk_bytes(path);
            freed_bytes += unlink(path) == 0 ? (int64_t)bytes : 0;
            free(path);
        }
        sb_freed_add(prefix, SB_FREED_BY_DROPPING, freed_bytes - (int64_t)sb_file_disk_bytes(head));
    }
    free(head);
    SB_EACH (marks, carrier.streams)
        free(marks->calls.items);
    free(carrier.streams.items);
    free(carrier.open.items);
    free(carrier.bytes.items);
    return status;
}
