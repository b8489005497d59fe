#include "live/open_calls.h"

#include "recording/reader/reader.h"
#include "support/times.h"

#include <string.h>

static bool shows_activity(struct sb_open_calls *calls, const union sb_record *record)
{
    if (record->header.type != SB_RECORD_RETURN)
        return record->header.type == SB_RECORD_PROGRESS;
    const struct sb_key *thread = SB_KEY(record->returned.thread);
    if (record->returned.flags &
        (SB_RETURN_MARKED | SB_RETURN_UNMARKED | SB_RETURN_FINISHED | SB_RETURN_BRIEF))
        sb_index_of(&calls->feeding_threads, thread, 0);
    return sb_index_find(&calls->feeding_threads, thread, &(size_t){0});
}

static void take(struct sb_open_calls *calls, const union sb_record *record)
{
    enum sb_record_type type = record->header.type;
    calls->latest_ns = sb_max(calls->latest_ns, sb_record_time(record));
    calls->has_ended |= type == SB_RECORD_END;
    calls->stopped_early |= type == SB_RECORD_END && record->end.error;
    if (shows_activity(calls, record))
        calls->active_ns = sb_max(calls->active_ns, sb_record_time(record));
    if (type != SB_RECORD_CALL && type != SB_RECORD_RETURN)
        return;
    uint32_t thread = type == SB_RECORD_CALL ? record->call.thread : record->returned.thread;
    SB_EACH (call, calls->list)
        if (call->thread == thread)
            *call = calls->list.items[--calls->list.count];
    if (type == SB_RECORD_CALL)
        *SB_APPEND(calls->list) = (struct sb_open_call){thread, record->call.entry_ns, false};
}

static void take_new_records(struct sb_open_calls *calls, const struct sb_segment *segment)
{
    calls->offset = sb_max(calls->offset, sizeof(struct sb_segment_header));
    for (union sb_record record; calls->offset + sizeof record.header <= segment->size;) {
        const uint8_t *at = segment->bytes + calls->offset;
        memcpy(&record.header, at, sizeof record.header);
        size_t bytes = (size_t)record.header.words * SB_WORD_BYTES;
        if (!bytes || bytes > segment->size - calls->offset)
            return;
        sb_widen_record(&record, sizeof record, at, bytes);
        take(calls, &record);
        calls->offset += bytes;
    }
}

void sb_open_calls_update(struct sb_open_calls *calls, const struct sb_process_files *files,
                          struct sb_segment *buffer)
{
    for (struct sb_error ignored;; calls->sequence++, calls->offset = 0) {
        if (sb_segment_load(buffer, files->prefix, calls->sequence, &ignored) == 0)
            take_new_records(calls, buffer);
        if (calls->sequence + 1 >= files->segment_count)
            return;
    }
}
