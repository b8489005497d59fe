#include "digest.h"

#include <stdlib.h>
#include <string.h>

#define MAX_ENTRIES 65536U

struct sb_digest_entry {
    struct sb_digest digest;
    uint32_t id;
    UT_hash_handle hh;
};

static uint64_t fold(uint64_t value, uint64_t odd_constant)
{
    __extension__ unsigned __int128 product = (unsigned __int128)value * odd_constant;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static void mix(struct sb_digest *digest, uint64_t word)
{
    digest->halves[0] = fold(digest->halves[0] ^ word, 0x9e3779b97f4a7c15ULL);
    digest->halves[1] = fold(digest->halves[1] + word, 0xd1b54a32d192ed03ULL);
}

void sb_digest_add(struct sb_digest *digest, const void *content, size_t bytes)
{
    struct sb_digest state = *digest;
    const uint8_t *at = content;
    uint64_t word = 0;
    mix(&state, ~(uint64_t)bytes);
    for (; bytes >= sizeof word; at += sizeof word, bytes -= sizeof word) {
        memcpy(&word, at, sizeof word);
        mix(&state, word);
    }
    if (bytes) {
        word = 0;
        memcpy(&word, at, bytes);
        mix(&state, word);
    }
    *digest = state;
}

uint32_t sb_digest_find(struct sb_digest_table *table, const struct sb_digest *digest)
{
    struct sb_digest_entry *entry = NULL;
    unsigned hash = (unsigned)digest->halves[0];
    pthread_mutex_lock(&table->lock);
    HASH_FIND_BYHASHVALUE(hh, table->entries, digest, sizeof *digest, hash, entry);
    uint32_t id = entry ? entry->id : 0;
    pthread_mutex_unlock(&table->lock);
    return id;
}

void sb_digest_remember(struct sb_digest_table *table, const struct sb_digest *digest, uint32_t id)
{
    struct sb_digest_entry *entry = id ? calloc(1, sizeof *entry) : NULL;
    if (!entry)
        return;
    entry->digest = *digest;
    entry->id = id;
    unsigned hash = (unsigned)digest->halves[0];

    pthread_mutex_lock(&table->lock);
    struct sb_digest_entry *dropped = NULL;
    if (HASH_COUNT(table->entries) >= MAX_ENTRIES) {
        dropped = table->entries;
        HASH_CLEAR(hh, table->entries);
    }
    HASH_ADD_BYHASHVALUE(hh, table->entries, digest, sizeof *digest, hash, entry);
    bool added = entry->hh.tbl;
    pthread_mutex_unlock(&table->lock);

    if (!added)
        free(entry);
    while (dropped) {
        struct sb_digest_entry *next = dropped->hh.next;
        free(dropped);
        dropped = next;
    }
}
