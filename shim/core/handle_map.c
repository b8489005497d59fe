#include "core/handle_map.h"

#include <stdlib.h>

struct sb_handle_entry {
    const void *handle;
    uint64_t value;
    UT_hash_handle hh;
};

static unsigned hash_of(const void *handle)
{
    return (unsigned)(((uintptr_t)handle * 0x9e3779b97f4a7c15ULL) >> 32);
}

static uint64_t check_word(const void *handle, uint64_t value)
{
    return (uintptr_t)handle ^ value * 0xd1b54a32d192ed03ULL;
}

static struct sb_recent_handle *set_of(struct sb_handle_map *map, const void *handle)
{
    return map->recent[hash_of(handle) >> (32 - SB_RECENT_SET_BITS)];
}

static struct sb_recent_handle *find_recent(struct sb_handle_map *map, const void *handle,
                                            uint64_t *value)
{
    struct sb_recent_handle *set = set_of(map, handle);
    for (struct sb_recent_handle *way = set; way < set + SB_RECENT_WAYS; way++) {
        *value = atomic_load_explicit(&way->value, memory_order_acquire);
        if (SB_LIKELY(sb_load_relaxed(&way->check) == check_word(handle, *value)))
            return way;
    }
    return NULL;
}

static struct sb_recent_handle *way_to_fill(struct sb_handle_map *map, const void *handle)
{
    struct sb_recent_handle *set = set_of(map, handle);
    for (struct sb_recent_handle *way = set; way < set + SB_RECENT_WAYS; way++)
        if (!sb_load_relaxed(&way->check))
            return way;
    return set + map->evictions++ % SB_RECENT_WAYS;
}

static void note_locked(struct sb_handle_map *map, const void *handle, uint64_t value)
{
    uint64_t stale = 0;
    struct sb_recent_handle *way = find_recent(map, handle, &stale);
    if (!way)
        way = way_to_fill(map, handle);
    atomic_store_explicit(&way->value, value, memory_order_release);
    sb_store_relaxed(&way->check, check_word(handle, value));
}

static struct sb_handle_entry *find_locked(struct sb_handle_map *map, const void *handle)
{
    struct sb_handle_entry *entry = NULL;
    HASH_FIND_BYHASHVALUE(hh, map->entries, &handle, sizeof handle, hash_of(handle), entry);
    return entry;
}

SB_APART static uint64_t get_and_note(struct sb_handle_map *map, const void *handle)
{
    pthread_mutex_lock(&map->lock);
    struct sb_handle_entry *entry = find_locked(map, handle);
    uint64_t value = entry ? entry->value : 0;
    note_locked(map, handle, value);
    pthread_mutex_unlock(&map->lock);
    return value;
}

uint64_t sb_handle_map_get(struct sb_handle_map *map, const void *handle)
{
    if (SB_UNLIKELY(!sb_load_relaxed(&map->count)))
        return 0;
    uint64_t value = 0;
    return SB_LIKELY(find_recent(map, handle, &value)) ? value : get_and_note(map, handle);
}

SB_APART void sb_handle_map_set(struct sb_handle_map *map, const void *handle, uint64_t value)
{
    if (!value && !sb_load_relaxed(&map->count))
        return;
    pthread_mutex_lock(&map->lock);
    struct sb_handle_entry *entry = find_locked(map, handle);
    if (entry && value) {
        entry->value = value;
    } else if (entry) {
        HASH_DEL(map->entries, entry);
        free(entry);
    } else if (value && (entry = calloc(1, sizeof *entry))) {
        entry->handle = handle;
        entry->value = value;
        HASH_ADD_BYHASHVALUE(hh, map->entries, handle, sizeof handle, hash_of(handle), entry);
        if (!entry->hh.tbl)
            free(entry);
    }
    note_locked(map, handle, value);
    sb_store_relaxed(&map->count, HASH_COUNT(map->entries));
    pthread_mutex_unlock(&map->lock);
}

void sb_handle_map_clear_bits(struct sb_handle_map *map, uint64_t bits)
{
    pthread_mutex_lock(&map->lock);
    for (struct sb_handle_entry *entry = map->entries; entry; entry = entry->hh.next) {
        entry->value &= ~bits;
        note_locked(map, entry->handle, entry->value);
    }
    pthread_mutex_unlock(&map->lock);
}
