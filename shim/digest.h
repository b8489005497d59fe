/* Maps content to the id that it was recorded under. Only a 128-bit digest of the content is kept,
 * so an entry is small however long the stack or name. */
#pragma once

#include "base.h"

struct sb_digest {
    uint64_t halves[2];
};

struct sb_digest_table {
    pthread_mutex_t lock;
    struct sb_digest_entry *entries;
};

#define SB_DIGEST_TABLE_INITIALIZER                                                                \
    {                                                                                              \
        .lock = SB_LOCK_INITIALIZER                                                                \
    }

/* Adds bytes to a digest, which starts as all zeros. */
void sb_digest_add(struct sb_digest *digest, const void *content, size_t bytes);

/* Returns 0 if the digest is not there. */
uint32_t sb_digest_find(struct sb_digest_table *table, const struct sb_digest *digest);

/* A full table starts afresh, so its memory is bounded and content is at worst defined again. */
void sb_digest_remember(struct sb_digest_table *table, const struct sb_digest *digest, uint32_t id);
