#include "core/log.h"

#include "core/call_clock.h"
#include "core/digest.h"
#include "core/spin_lock.h"
#include "recording/writer.h"

#include <errno.h>
#include <string.h>

#define PREFETCH_AHEAD_BYTES 192

/* The first is more than other threads write while one populates pages. The watcher looks further
 * ahead, by more than is written between its polls, so that the program's threads seldom have to.
 */
#define THREAD_AHEAD_BYTES (64U << 10)
#define WATCHER_AHEAD_BYTES (192U << 10)

/* About a second. */
#define SLEEPS_AT_EXIT 15000

_Alignas(SB_CACHE_LINE_BYTES) atomic_bool sb_log_is_open;

/* All that a record changes is on one cache line, so threads that take turns pass only that. */
static _Alignas(SB_CACHE_LINE_BYTES) struct {
    struct sb_spin_lock lock;
    uint32_t sequence_told; /* to take_new_segment */
    uint64_t call_count;
    const struct sb_call_clock *latest_clock; /* that of the thread that wrote last */
    struct sb_writer writer;
} shared;
static uint32_t last_ids[SB_RECORD_COMMUNICATOR + 1];
static struct sb_digest_table strings;
static _Thread_local bool saw_pages_running_out;
static void (*_Atomic take_new_segment)(const struct sb_log_size *size);

int sb_log_open(const char *prefix)
{
    sb_spin_lock(&shared.lock);
    int status = sb_writer_open(&shared.writer, prefix);
    atomic_store(&sb_log_is_open, status == 0);
    sb_spin_unlock(&shared.lock);
    return status;
}

SB_SELDOM static void stop_locked(int error)
{
    atomic_store(&sb_log_is_open, false);
    sb_writer_close(&shared.writer, error, sb_now_ns());
}

/* Returns with the lock held, or NULL. The first look at the flag keeps a forked child, whose lock
 * may have been copied while held, from touching it. */
static uint8_t *begin_record(size_t bytes)
{
    if (SB_UNLIKELY(!sb_load_relaxed(&sb_log_is_open)))
        return NULL;
    void *room = NULL;
    sb_spin_lock(&shared.lock);
    /* So that no call seems to begin before a time that is already on record. */
    if (SB_UNLIKELY(shared.latest_clock != &sb_this_clock))
        sb_call_clock_drop_anchor(&sb_this_clock);
    shared.latest_clock = &sb_this_clock;
    int status = SB_LIKELY(sb_load_relaxed(&sb_log_is_open))
                     ? sb_writer_reserve(&shared.writer, bytes, &room)
                     : 0;
    if (status)
        stop_locked(-status);
    if (SB_LIKELY(room)) /* the next records' place, which is in no cache yet */
        sb_prefetch_to_write((uint8_t *)room + PREFETCH_AHEAD_BYTES);
    else
        sb_spin_unlock(&shared.lock);
    return room;
}

/* Trailing zeros are copied too, since a copy of a fixed size needs no call. */
static void copy_body(uint8_t *room, const void *record, size_t bytes)
{
    const size_t header_bytes = sizeof(struct sb_record_header);
    memcpy(room + header_bytes, (const uint8_t *)record + header_bytes, bytes - header_bytes);
}

/* Beyond kept_bytes the record must be zeros, as the room was. */
static void end_record(enum sb_record_type type, size_t kept_bytes)
{
    int status = sb_writer_commit(&shared.writer, type, kept_bytes);
    if (status)
        stop_locked(-status);
    sb_spin_unlock(&shared.lock);
}

/* A reader takes the fields that a record leaves out for zeros. */
static size_t without_trailing_zeros(const void *record, size_t bytes)
{
    static const uint8_t zeros[SB_WORD_BYTES];
    while (bytes > 2 * sizeof zeros &&
           memcmp((const uint8_t *)record + bytes - sizeof zeros, zeros, sizeof zeros) == 0)
        bytes -= sizeof zeros;
    return bytes;
}

void sb_log_append(enum sb_record_type type, const void *record, size_t bytes)
{
    size_t kept_bytes = without_trailing_zeros(record, bytes);
    uint8_t *room = begin_record(bytes);
    if (SB_UNLIKELY(!room))
        return;
    copy_body(room, record, bytes);
    end_record(type, kept_bytes);
}

uint64_t sb_log_call(struct sb_call_record *record)
{
    size_t kept_bytes = without_trailing_zeros(record, sizeof *record);
    uint8_t *room = begin_record(sizeof *record);
    /* Before the time is stored, since a wide load of a fresh narrow store stalls. */
    if (SB_LIKELY(room))
        copy_body(room, record, sizeof *record);
    record->entry_ns = sb_call_now_ns();
    if (SB_UNLIKELY(!room))
        return 0;
    ((struct sb_call_record *)room)->entry_ns = record->entry_ns;
    uint64_t number = ++shared.call_count;
    saw_pages_running_out = sb_writer_wants_pages(&shared.writer, THREAD_AHEAD_BYTES) ||
                            shared.sequence_told != shared.writer.sequence;
    end_record(SB_RECORD_CALL, kept_bytes);
    return number;
}

void sb_log_watch_segments(void (*take)(const struct sb_log_size *size))
{
    take_new_segment = take;
}

SB_SELDOM static bool populate_ahead(size_t bytes)
{
    if (!sb_load_relaxed(&sb_log_is_open))
        return false;
    struct sb_pages pages;
    sb_spin_lock(&shared.lock);
    bool is_lent = sb_writer_lend_pages(&shared.writer, bytes, &pages);
    const struct sb_writer *writer = &shared.writer;
    struct sb_log_size size = {writer->sequence + 1, writer->written_bytes, writer->max_bytes};
    bool is_new = shared.sequence_told != writer->sequence;
    shared.sequence_told = writer->sequence;
    sb_spin_unlock(&shared.lock);
    if (is_new && take_new_segment)
        take_new_segment(&size);
    if (!is_lent)
        return false;
    sb_pages_populate(&pages);
    sb_spin_lock(&shared.lock);
    sb_writer_return_pages(&shared.writer, &pages);
    sb_spin_unlock(&shared.lock);
    return true;
}

void sb_log_prefault(void)
{
    if (saw_pages_running_out)
        populate_ahead(THREAD_AHEAD_BYTES);
    saw_pages_running_out = false;
}

bool sb_log_prefault_early(void)
{
    return populate_ahead(WATCHER_AHEAD_BYTES);
}

SB_SELDOM uint32_t sb_log_define(enum sb_record_type type, void *record, size_t bytes,
                                 const void *tail, size_t tail_bytes)
{
    uint8_t *room = begin_record(bytes + tail_bytes);
    if (!room)
        return 0;
    uint32_t id = ++last_ids[type];
    if (id >= SB_MAX_DEFINITIONS) {
        stop_locked(EOVERFLOW);
        sb_spin_unlock(&shared.lock);
        return 0;
    }
    /* Every definition has its id straight after the header. */
    memcpy((uint8_t *)record + sizeof(struct sb_record_header), &id, sizeof id);
    if (tail_bytes)
        memcpy(room + bytes, tail, tail_bytes);
    copy_body(room, record, bytes);
    end_record(type, bytes + tail_bytes);
    return id;
}

SB_APART uint32_t sb_log_string_bytes(const char *text, size_t bytes)
{
    if (!sb_load_relaxed(&sb_log_is_open))
        return 0;
    if (bytes > SB_MAX_STRING_BYTES)
        bytes = SB_MAX_STRING_BYTES;
    struct sb_digest digest = {0};
    sb_digest_add(&digest, text, bytes);
    uint32_t id = sb_digest_find(&strings, &digest);
    if (!id) {
        struct sb_string_record record = {.bytes = (uint32_t)bytes};
        id = sb_log_define(SB_RECORD_STRING, &record, sizeof record, text, bytes);
        sb_digest_remember(&strings, &digest, id);
    }
    return id;
}

uint32_t sb_log_string(const char *text)
{
    return text ? sb_log_string_bytes(text, strlen(text)) : 0;
}

SB_SELDOM void sb_log_note(enum sb_note_kind kind, uint64_t count, const char *text)
{
    struct sb_note_record note = {.kind = kind, .count = count, .text_string = sb_log_string(text)};
    sb_log_append(SB_RECORD_NOTE, &note, sizeof note);
}

void sb_log_close(void)
{
    bool was_interrupted = sb_spin_is_held_here(&shared.lock);
    /* Bounded, because the holder may be stuck in a signal handler of its own. */
    if (!was_interrupted && !sb_spin_lock_within(&shared.lock, SLEEPS_AT_EXIT))
        return;
    if (sb_load_relaxed(&sb_log_is_open)) {
        sb_writer_settle(&shared.writer);
        stop_locked(0);
    }
    sb_spin_unlock(&shared.lock);
}

bool sb_log_end_for_now(void)
{
    if (sb_spin_is_held_here(&shared.lock) || !sb_spin_lock_within(&shared.lock, SLEEPS_AT_EXIT))
        return false;
    bool is_open = sb_load_relaxed(&sb_log_is_open);
    if (is_open)
        sb_writer_end_for_now(&shared.writer, sb_now_ns());
    else
        sb_spin_unlock(&shared.lock);
    return is_open;
}

void sb_log_go_on(void)
{
    sb_writer_go_on(&shared.writer);
    sb_spin_unlock(&shared.lock);
}

void sb_log_stop_mapping(void)
{
    if (!sb_load_relaxed(&sb_log_is_open))
        return;
    sb_spin_lock(&shared.lock);
    if (sb_load_relaxed(&sb_log_is_open))
        sb_writer_stop_mapping(&shared.writer);
    sb_spin_unlock(&shared.lock);
}

bool sb_log_survive_fault(const void *address)
{
    struct sb_writer *writer = &shared.writer;
    if (!sb_spin_is_held_here(&shared.lock) || !writer->segment || !writer->mapped ||
        (uintptr_t)address - (uintptr_t)writer->segment >= writer->segment_bytes)
        return false;
    atomic_store(&sb_log_is_open, false);
    bool has_memory = sb_writer_stop_mapping(writer);
    writer->mapped = true; /* the rest of the record goes nowhere */
    return has_memory;
}
