/* Maps driver handles to what we know of them. Safe to use from any thread. */
#pragma once

#include "core/base.h"

#define SB_RECENT_SET_BITS 8
#define SB_RECENT_WAYS 4

/* Read without the lock. The handle is mixed with its value, so that a pair that is read while it
 * is being replaced does not match. */
struct sb_recent_handle {
    _Atomic uint64_t value;
    _Atomic uint64_t check;
};

struct sb_handle_map {
    pthread_mutex_t lock;
    struct sb_handle_entry *entries;
    atomic_uint count;
    unsigned evictions;
    _Alignas(SB_CACHE_LINE_BYTES) struct sb_recent_handle
        recent[1U << SB_RECENT_SET_BITS][SB_RECENT_WAYS];
};

#define SB_HANDLE_MAP_INITIALIZER                                                                  \
    {                                                                                              \
        .lock = SB_LOCK_INITIALIZER                                                                \
    }

/* Returns 0 for a handle that is not there. */
uint64_t sb_handle_map_get(struct sb_handle_map *map, const void *handle);

/* A value of 0 removes the handle. Without memory, the handle stays unknown. */
void sb_handle_map_set(struct sb_handle_map *map, const void *handle, uint64_t value);

/* Clears these bits in every value. */
void sb_handle_map_clear_bits(struct sb_handle_map *map, uint64_t bits);
