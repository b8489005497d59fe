/* Maps driver handles to what we know of them. Safe to use from any thread. */
#pragma once

#include "base.h"

#define SB_RECENT_HANDLES 1024

struct sb_handle_map {
    pthread_mutex_t lock;
    struct sb_handle_entry *entries;
    atomic_uint count;
    /* Recent entries, read without the lock: a value, and its handle mixed with that value, so that
     * a pair that is read while it is being replaced does not match. */
    _Atomic uint64_t recent[SB_RECENT_HANDLES][2];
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
