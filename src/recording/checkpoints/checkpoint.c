#include "recording/checkpoints/checkpoint.h"

#include "recording/budget.h"
#include "recording/checkpoints/carried_nccl.h"
#include "recording/checkpoints/carried_ranges.h"
#include "recording/packing/pack.h"
#include "recording/reader/reader.h"
#include "support/times.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A thread that has had no sample for this long has ended. */
#define LIVE_THREAD_NS (2 * SB_SECOND)

#define LEAST_FINISHED_TO_PRUNE 4096

/* Only a kernel that runs all the while, as a persistent one does, keeps more in play. */
#define MOST_EVENT_CALLS 16384

/* A record, and its place among those read; 0 if there is none. */
struct placed {
    uint64_t place;
    union sb_record record;
};

/* A call that later records may depend on: it is open, its mark is pending, or its mark was pending
 * when a call that is still open began. */
struct carried_call {
    struct placed entry;
    struct placed exit;
    struct placed late_mark;
    struct placed
        progress; /* without a mark of its own, only the place of the one that covers it */
};

typedef SB_LIST(struct carried_call) carried_calls;

struct pending_marks {
    carried_calls calls;
    size_t done;
};

struct carrier {
    const struct sb_definitions *definitions;
    sb_bytes bytes;
    struct sb_checkpoint_header header;
    uint64_t place;
    SB_LIST(struct placed) open;    /* by thread */
    SB_LIST(struct placed) samples; /* by thread: its last, unless it has made a call since */
    SB_LIST(struct pending_marks) streams; /* by id */
    carried_calls finished;
    size_t finished_after_pruning;
    carried_calls event_calls; /* the newest; they tie later waits to the carried operations */
    struct sb_carried_ranges ranges;
    struct sb_carried_nccl nccl;
};

static struct pending_marks *marks_of(struct carrier *carrier, uint32_t stream)
{
    return SB_ITEM_AT(carrier->streams, stream);
}

static void prune_finished(struct carrier *carrier)
{
    SB_LIST(uint64_t) open_places = {0};
    SB_EACH (open, carrier->open)
        if (open->place)
            *SB_APPEND(open_places) = open->place;
    size_t kept = 0;
    SB_EACH (call, carrier->finished) {
        bool may_be_awaited = false;
        SB_EACH (place, open_places)
            may_be_awaited |= call->entry.place < *place && *place < call->progress.place;
        if (may_be_awaited)
            carrier->finished.items[kept++] = *call;
    }
    carrier->finished_after_pruning = carrier->finished.count = kept;
    free(open_places.items);
}

static void take_progress(struct carrier *carrier, const union sb_record *record)
{
    struct pending_marks *marks = marks_of(carrier, record->progress.stream);
    for (uint32_t left = record->progress.marks; left && marks->done < marks->calls.count;) {
        struct carried_call *call = SB_APPEND(carrier->finished);
        *call = marks->calls.items[marks->done++];
        call->progress.place = ++carrier->place;
        if (!(call->exit.record.returned.flags & SB_RETURN_MARKED) && !call->late_mark.place)
            continue;
        call->progress.record = *record;
        call->progress.record.progress.marks = 1;
        left--;
    }
    if (carrier->finished.count > 2 * carrier->finished_after_pruning + LEAST_FINISHED_TO_PRUNE)
        prune_finished(carrier);
    size_t left = marks->calls.count - marks->done;
    if (marks->done > left) {
        memmove(marks->calls.items, marks->calls.items + marks->done,
                left * sizeof *marks->calls.items);
        marks->calls.count = left;
        marks->done = 0;
    }
}

static void take_late_mark(struct carrier *carrier, const union sb_record *record)
{
    struct pending_marks *marks = marks_of(carrier, record->late_mark.stream);
    if (marks->done < marks->calls.count)
        marks->calls.items[marks->calls.count - 1].late_mark =
            (struct placed){++carrier->place, *record};
}

static void keep(struct carrier *carrier, const union sb_record *record)
{
    union sb_record whole = *record;
    if (whole.header.words > sizeof whole / SB_WORD_BYTES)
        whole.header.words = sizeof whole / SB_WORD_BYTES;
    sb_bytes_append(&carrier->bytes, &whole, (size_t)whole.header.words * SB_WORD_BYTES);
}

static void take_event_call(struct carrier *carrier, struct carried_call call)
{
    carried_calls *calls = &carrier->event_calls;
    if (calls->count == 2 * MOST_EVENT_CALLS) {
        calls->count = MOST_EVENT_CALLS;
        memcpy(calls->items, calls->items + calls->count, calls->count * sizeof *calls->items);
    }
    *SB_APPEND(*calls) = call;
}

static void take_return(struct carrier *carrier, const union sb_record *record)
{
    const struct sb_return_record *returned = &record->returned;
    struct placed *entry = &carrier->open.items[returned->thread];
    enum sb_action action = carrier->definitions->apis.items[entry->record.call.api].action;
    if (returned->flags & (SB_RETURN_MARKED | SB_RETURN_UNMARKED) && entry->record.call.stream) {
        struct pending_marks *marks = marks_of(carrier, entry->record.call.stream);
        *SB_APPEND(marks->calls) =
            (struct carried_call){.entry = *entry, .exit = {++carrier->place, *record}};
    } else if (action == SB_ACTION_EVENT_RECORD || action == SB_ACTION_EVENT_WAIT ||
               action == SB_ACTION_EVENT_DESTROY) {
        take_event_call(
            carrier, (struct carried_call){.entry = *entry, .exit = {++carrier->place, *record}});
    }
    entry->place = 0;
    if (returned->thread < carrier->samples.count)
        carrier->samples.items[returned->thread].place = 0;
    if (returned->return_ns >= carrier->header.kept_from_ns)
        carrier->header.kept_from_ns = returned->return_ns + 1;
}

static void prune_around_calls(struct carrier *carrier)
{
    sb_places entries = {0};
    prune_finished(carrier);
    SB_EACH (open, carrier->open)
        *SB_APPEND(entries) = open->place;
    SB_EACH (call, carrier->finished)
        *SB_APPEND(entries) = call->entry.place;
    SB_EACH (marks, carrier->streams)
        for (size_t i = marks->done; i < marks->calls.count; i++)
            *SB_APPEND(entries) = marks->calls.items[i].entry.place;
    sb_carried_ranges_prune(&carrier->ranges, &entries);
    sb_carried_nccl_prune(&carrier->nccl, &entries);
    free(entries.items);
}

static void take(struct carrier *carrier, const union sb_record *record)
{
    switch (record->header.type) {
    case SB_RECORD_CALL:
        while (carrier->open.count <= record->call.thread)
            (void)SB_APPEND(carrier->open);
        carrier->open.items[record->call.thread] = (struct placed){++carrier->place, *record};
        carrier->header.calls_before++;
        break;
    case SB_RECORD_RETURN:
        take_return(carrier, record);
        break;
    case SB_RECORD_PROGRESS:
        take_progress(carrier, record);
        break;
    case SB_RECORD_LATE_MARK:
        take_late_mark(carrier, record);
        break;
    case SB_RECORD_STREAM_END: {
        struct pending_marks *marks = marks_of(carrier, record->stream_end.stream);
        free(marks->calls.items);
        *marks = (struct pending_marks){0};
        break;
    }
    case SB_RECORD_RANGE_BEGIN:
    case SB_RECORD_RANGE_END:
        if (sb_carried_ranges_take(&carrier->ranges, record, ++carrier->place))
            prune_around_calls(carrier);
        break;
    case SB_RECORD_HOST_SAMPLE:
        *SB_ITEM_AT(carrier->samples, record->sample.thread) =
            (struct placed){++carrier->place, *record};
        break;
    case SB_RECORD_NCCL_ENTRY:
    case SB_RECORD_NCCL_LAUNCH:
    case SB_RECORD_NCCL_RETURN:
        if (sb_carried_nccl_take(&carrier->nccl, record, ++carrier->place,
                                 SB_ITEM_AT(carrier->open, record->nccl.thread)->place))
            prune_around_calls(carrier);
        break;
    case SB_RECORD_NOTE:
        keep(carrier, record);
        break;
    default:
        break;
    }
}

static int by_place(const void *left, const void *right)
{
    const struct placed *a = left;
    const struct placed *b = right;
    return (a->place > b->place) - (a->place < b->place);
}

static void write_around_calls(struct carrier *carrier, uint64_t before_place)
{
    sb_carried_ranges_write(&carrier->ranges, before_place, &carrier->bytes);
    for (const union sb_record *next; (next = sb_carried_nccl_next(&carrier->nccl, before_place));)
        keep(carrier, next);
}

static void close_checkpoint(struct carrier *carrier)
{
    prune_around_calls(carrier);
    sb_carried_ranges_close(&carrier->ranges);
    SB_EACH (marks, carrier->streams)
        for (size_t i = marks->done; i < marks->calls.count; i++)
            *SB_APPEND(carrier->finished) = marks->calls.items[i];
    uint64_t first_place = UINT64_MAX;
    SB_EACH (call, carrier->finished)
        first_place = call->entry.place < first_place ? call->entry.place : first_place;
    SB_EACH (call, carrier->event_calls)
        if (call->exit.place > first_place)
            *SB_APPEND(carrier->finished) = *call;
    SB_LIST(struct placed) all = {0};
    SB_EACH (call, carrier->finished) {
        *SB_APPEND(all) = call->entry;
        *SB_APPEND(all) = call->exit;
        *SB_APPEND(all) = call->late_mark;
        if (call->progress.record.header.type)
            *SB_APPEND(all) = call->progress;
    }
    SB_EACH (open, carrier->open)
        *SB_APPEND(all) = *open;
    /* A thread's clocks count from its start, so its next sample needs one to be compared with. */
    uint64_t sampled_ns = 0;
    SB_EACH (sample, carrier->samples)
        sampled_ns = sb_max(sampled_ns, sample->record.sample.at_ns);
    SB_EACH (sample, carrier->samples)
        if (sample->record.sample.at_ns + LIVE_THREAD_NS > sampled_ns)
            *SB_APPEND(all) = *sample;
    SB_SORT(all, by_place);
    SB_EACH (placed, all) {
        if (placed->place) {
            write_around_calls(carrier, placed->place);
            keep(carrier, &placed->record);
            carrier->header.carried_calls += placed->record.header.type == SB_RECORD_CALL;
        }
    }
    free(all.items);
    write_around_calls(carrier, UINT64_MAX);
    struct sb_next_segment_record link = {.header = {SB_RECORD_NEXT_SEGMENT, 1}};
    sb_bytes_append(&carrier->bytes, &link, sizeof link);
    memcpy(carrier->bytes.items, &carrier->header, sizeof carrier->header);
}

static int gather(struct carrier *carrier, const struct sb_process_files *files,
                  struct sb_error *error)
{
    sb_bytes_append(&carrier->bytes, &carrier->header, sizeof carrier->header);
    struct sb_reader *reader = NULL;
    int status = sb_reader_open_copying(files, &carrier->bytes, &reader, error);
    if (status)
        return status;
    const struct sb_checkpoint_header *earlier = sb_reader_checkpoint(reader);
    bool is_news = !earlier || earlier->segment.sequence < carrier->header.segment.sequence;
    carrier->header.segment.version = sb_reader_version(reader);
    carrier->definitions = sb_reader_definitions(reader);
    carrier->header.calls_before = earlier ? earlier->calls_before - earlier->carried_calls : 0;
    carrier->header.kept_from_ns = earlier ? earlier->kept_from_ns : 0;
    sb_reader_allow(reader, files->segment_count, true);
    union sb_record record;
    while ((status = sb_reader_next(reader, &record, error)) > 0)
        take(carrier, &record);
    if (!status && (sb_reader_has_ended(reader) || !is_news))
        status = sb_fail(error, EINVAL, "%s does not go on past the segments to be dropped",
                         files->prefix);
    sb_reader_close(reader);
    if (!status)
        close_checkpoint(carrier);
    if (carrier->bytes.count > SB_MAX_CHECKPOINT_BYTES)
        status = sb_fail(error, EFBIG, "%s has too many names and stacks to carry", files->prefix);
    return status;
}

int sb_checkpoint_make(const struct sb_process_files *files, sb_bytes *out, struct sb_error *error)
{
    struct carrier carrier = {
        .header.segment = {.magic = SB_SEGMENT_MAGIC, .sequence = files->segment_count - 1}};
    int status = gather(&carrier, files, error);
    SB_EACH (marks, carrier.streams)
        free(marks->calls.items);
    free(carrier.streams.items);
    free(carrier.open.items);
    free(carrier.samples.items);
    free(carrier.finished.items);
    free(carrier.event_calls.items);
    free(carrier.nccl.kept.items);
    sb_carried_ranges_free(&carrier.ranges);
    *out = carrier.bytes;
    return status;
}

/* Oldest first, as readers expect. Returns the bytes that it freed. */
static int64_t remove_segments(const char *prefix, uint32_t first_kept)
{
    int64_t freed_bytes = 0;
    uint32_t sequence = first_kept;
    while (sequence && sb_packed_bytes(prefix, sequence - 1))
        sequence--;
    for (; sequence < first_kept; sequence++) {
        char *path = sb_segment_path(prefix, sequence, SB_PACKED_SUFFIX);
        uint64_t bytes = sb_file_disk_bytes(path);
        freed_bytes += unlink(path) == 0 ? (int64_t)bytes : 0;
        free(path);
    }
    return freed_bytes;
}

int sb_drop_segments(const char *prefix, uint32_t first_kept, struct sb_error *error)
{
    struct sb_process_files files = {.prefix = (char *)prefix, .segment_count = first_kept};
    sb_bytes checkpoint = {0};
    char *path = sb_format("%s" SB_CHECKPOINT_SUFFIX, prefix);
    int64_t freed_bytes = (int64_t)sb_file_disk_bytes(path);
    int status = sb_checkpoint_make(&files, &checkpoint, error);
    if (!status && (status = sb_write_packed(path, checkpoint.items, checkpoint.count)))
        sb_fail(error, -status, "cannot write %s: %s", path, strerror(-status));
    if (!status) {
        freed_bytes += remove_segments(prefix, first_kept) - (int64_t)sb_file_disk_bytes(path);
        sb_freed_add(prefix, SB_FREED_BY_DROPPING, freed_bytes);
    }
    free(path);
    free(checkpoint.items);
    return status;
}
