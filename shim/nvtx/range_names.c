#include "nvtx/range_names.h"

#include "core/digest.h"
#include "process/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Python's nvtx package registers every name that it is given, and a handle is good for ever. Names
 * beyond these go into the recording instead, where they cost each of its readers memory. */
#define STORE_BYTES (8U << 20)

/* A handle is an offset into the store, or a string's id, above this bit. */
#define ON_RECORD 1U

static char *store;
static atomic_size_t used_bytes = 1;
static struct sb_digest_table offsets;
static atomic_bool has_lost_names;

static void make_store(void)
{
    store = calloc(1, STORE_BYTES);
}

/* Returns its offset, or 0 if there is no room. */
static uint32_t keep(const char *text, size_t bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_store);
    struct sb_digest digest = {0};
    sb_digest_add(&digest, text, bytes);
    size_t offset = sb_digest_find(&offsets, &digest);
    if (offset || !store)
        return (uint32_t)offset;
    offset = atomic_fetch_add(&used_bytes, bytes + 1);
    if (offset + bytes >= STORE_BYTES)
        return 0;
    memcpy(store + offset, text, bytes);
    sb_digest_remember(&offsets, &digest, (uint32_t)offset);
    return (uint32_t)offset;
}

uintptr_t sb_register_name(const char *text)
{
    if (!text)
        return 0;
    int saved_errno = errno;
    size_t bytes = strnlen(text, SB_MAX_RANGE_NAME_BYTES);
    uintptr_t handle = (uintptr_t)keep(text, bytes) << 1;
    if (!handle && sb_session_takes_records()) {
        handle = (uintptr_t)sb_log_string_bytes(text, bytes) << 1 | ON_RECORD;
    } else if (!handle) {
        handle = ON_RECORD;
        has_lost_names = true;
    }
    errno = saved_errno;
    return handle;
}

struct sb_range_name sb_registered_name(uintptr_t handle)
{
    uintptr_t number = handle >> 1;
    if (handle & ON_RECORD)
        return (struct sb_range_name){.string = number < SB_MAX_DEFINITIONS ? (uint32_t)number : 0};
    bool is_kept = number && number < STORE_BYTES && store;
    return (struct sb_range_name){.text = is_kept ? store + number : NULL};
}

void sb_note_lost_names(void)
{
    if (has_lost_names && atomic_exchange(&has_lost_names, false))
        sb_log_note(SB_NOTE_TABLE_FULL, 0, "NVTX strings from before its first CUDA call");
}
