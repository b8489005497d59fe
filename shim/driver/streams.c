#include "driver/streams.h"

#include "core/handle_map.h"
#include "core/log.h"
#include "core/threads.h"
#include "driver/driver.h"

#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = SB_LOCK_INITIALIZER;
static struct sb_stream *table;
static struct sb_handle_map captured_for_graphics = SB_HANDLE_MAP_INITIALIZER;

static bool is_default(CUstream handle)
{
    return handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

static bool key_of(CUstream handle, struct sb_stream_key *key)
{
    *key = (struct sb_stream_key){0};
    if (is_default(handle) && SB_DRIVER(context_current, &key->default_of) != CUDA_SUCCESS)
        return false;
    return SB_DRIVER(stream_id, handle, &key->driver_id) == CUDA_SUCCESS;
}

static unsigned hash_of(const struct sb_stream_key *key)
{
    return (unsigned)key->driver_id;
}

static struct sb_stream *find_locked(const struct sb_stream_key *key)
{
    struct sb_stream *stream = NULL;
    HASH_FIND_BYHASHVALUE(hh, table, key, sizeof *key, hash_of(key), stream);
    return stream;
}

/* Takes a reference. */
static struct sb_stream *find(const struct sb_stream_key *key)
{
    pthread_mutex_lock(&lock);
    struct sb_stream *stream = find_locked(key);
    if (stream)
        stream->references++;
    pthread_mutex_unlock(&lock);
    return stream;
}

static struct sb_context *context_of_stream(CUstream handle)
{
    CUcontext context = NULL;
    void *green = NULL;
    if (SB_DRIVER(stream_contexts, handle, &context, &green) != CUDA_SUCCESS &&
        SB_DRIVER(stream_context, handle, &context) != CUDA_SUCCESS)
        return NULL;
    return green ? sb_green_context_of(sb_green_handle(green), context) : sb_context_of(context);
}

static enum sb_stream_kind kind_of(CUstream handle)
{
    if (is_default(handle))
        return handle == CU_STREAM_LEGACY ? SB_STREAM_LEGACY : SB_STREAM_PER_THREAD;
    unsigned flags = 0;
    SB_DRIVER(stream_flags, handle, &flags);
    return flags & CU_STREAM_NON_BLOCKING ? SB_STREAM_NON_BLOCKING : SB_STREAM_BLOCKING;
}

SB_SELDOM static struct sb_stream *add(CUstream handle, const struct sb_stream_key *key)
{
    struct sb_context *context = context_of_stream(handle);
    struct sb_stream *fresh = context ? malloc(sizeof *fresh) : NULL;
    if (!fresh)
        return NULL;
    enum sb_stream_kind kind = kind_of(handle);
    *fresh = (struct sb_stream){
        .key = *key,
        .is_legacy = kind == SB_STREAM_LEGACY,
        .is_blocking = kind == SB_STREAM_BLOCKING || kind == SB_STREAM_PER_THREAD,
        .context = context,
        .references = 1,
    };
    struct sb_stream_record record = {
        .context = context->id,
        .kind = kind,
        .driver_id = key->driver_id,
    };
    if (fresh->is_legacy)
        context->legacy_driver_id = key->driver_id;

    pthread_mutex_lock(&lock);
    struct sb_stream *stream = find_locked(key);
    if (!stream && (fresh->id = sb_log_define(SB_RECORD_STREAM, &record, sizeof record, NULL, 0))) {
        HASH_ADD_BYHASHVALUE(hh, table, key, sizeof *key, hash_of(key), fresh);
        stream = fresh->hh.tbl ? fresh : NULL;
    }
    if (stream)
        stream->references++;
    pthread_mutex_unlock(&lock);
    if (stream != fresh)
        free(fresh);
    return stream;
}

static bool still_stands(const struct sb_stream *stream)
{
    return SB_LIKELY(!stream->forgotten) && !sb_context_has_ended(stream->context);
}

struct sb_stream *sb_stream_if_current_legacy(struct sb_stream *stream)
{
    CUcontext current = NULL;
    bool is_current = SB_LIKELY(stream && stream->is_legacy) &&
                      SB_LIKELY(SB_DRIVER(context_current, &current) == CUDA_SUCCESS) &&
                      SB_LIKELY(current == stream->key.default_of);
    return is_current && SB_LIKELY(still_stands(stream)) ? stream : NULL;
}

struct sb_stream *sb_current_legacy_stream(void)
{
    struct sb_stream_key key = {0};
    SB_DRIVER(context_current, &key.default_of);
    const struct sb_context *context = sb_context_find(key.default_of);
    if (!context)
        return NULL;
    key.driver_id = context->legacy_driver_id;
    return find(&key);
}

struct sb_stream *sb_stream_use(CUstream handle, struct sb_stream **latest)
{
    struct sb_stream_key key;
    if (!key_of(handle, &key))
        return NULL;
    struct sb_stream *stream = *latest;
    if (stream && memcmp(&stream->key, &key, sizeof key) == 0 && still_stands(stream))
        return stream;
    if (sb_this_thread.slot)
        sb_store_relaxed(&sb_this_thread.slot->uses_streams, true);
    sb_stream_release(stream);
    stream = find(&key);
    if (stream && sb_context_has_ended(stream->context)) {
        sb_stream_release(stream);
        sb_streams_forget_ended();
        stream = NULL;
    }
    return *latest = stream ? stream : add(handle, &key);
}

void sb_stream_release(struct sb_stream *stream)
{
    if (!stream || --stream->references)
        return;
    struct sb_stream_end_record end = {.stream = stream->id};
    sb_log_append(SB_RECORD_STREAM_END, &end, sizeof end);
    free(stream);
}

static void remove_locked(struct sb_stream *stream)
{
    HASH_DEL(table, stream);
    stream->forgotten = true;
}

void sb_stream_forget_key(const struct sb_stream_key *key)
{
    pthread_mutex_lock(&lock);
    struct sb_stream *stream = find_locked(key);
    if (stream)
        remove_locked(stream);
    pthread_mutex_unlock(&lock);
    sb_stream_release(stream);
}

/* The legacy stream cannot be captured, so 0 is the per-thread one. */
void sb_graphics_capture(CUstream handle, bool begins)
{
    sb_handle_map_set(&captured_for_graphics, handle ? handle : CU_STREAM_PER_THREAD, begins);
}

bool sb_graphics_captures(CUstream handle)
{
    return sb_handle_map_get(&captured_for_graphics, handle);
}

void sb_stream_forget(CUstream handle)
{
    struct sb_stream_key key;
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    if (!handle || is_default(handle) ||
        SB_DRIVER(stream_capturing, handle, &capture) != CUDA_SUCCESS ||
        capture != CU_STREAM_CAPTURE_STATUS_NONE || !key_of(handle, &key))
        return;
    sb_stream_forget_key(&key);
}

SB_SELDOM void sb_streams_forget_ended(void)
{
    sb_contexts_forget_ended();
    struct sb_stream *stream = NULL;
    struct sb_stream *next = NULL;
    pthread_mutex_lock(&lock);
    HASH_ITER (hh, table, stream, next) {
        if (sb_context_has_ended(stream->context)) {
            remove_locked(stream);
            sb_stream_release(stream);
        }
    }
    pthread_mutex_unlock(&lock);
}
