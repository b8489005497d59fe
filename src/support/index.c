#include "support/index.h"

#include "support/memory.h"

#include <uthash.h>

/* uthash lets chains grow to ten entries, and each is a miss in the cache. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 5U

struct sb_index_entry {
    struct sb_key key;
    size_t number;
    UT_hash_handle hh;
};

/* uthash's own hash works byte by byte, and this is on every call's path. */
static unsigned hash_of(const struct sb_key *key)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < SB_KEY_WORDS; i++)
        hash = ((hash ^ key->words[i]) * 0x9e3779b97f4a7c15ULL) ^ (hash >> 29);
    return (unsigned)((hash * 0xd1b54a32d192ed03ULL) >> 32);
}

bool sb_index_find(const struct sb_index *index, const struct sb_key *key, size_t *number)
{
    struct sb_index_entry *entry = NULL;
    HASH_FIND_BYHASHVALUE(hh, index->entries, key, sizeof *key, hash_of(key), entry);
    if (entry)
        *number = entry->number;
    return entry;
}

size_t sb_index_of(struct sb_index *index, const struct sb_key *key, size_t next)
{
    size_t number = next;
    if (!sb_index_find(index, key, &number)) {
        struct sb_index_entry *entry = sb_allocate(sizeof *entry);
        entry->key = *key;
        entry->number = next;
        unsigned hash = hash_of(key);
        HASH_ADD_BYHASHVALUE(hh, index->entries, key, sizeof *key, hash, entry);
    }
    return number;
}

void sb_index_clear(struct sb_index *index)
{
    struct sb_index_entry *entry = index->entries;
    HASH_CLEAR(hh, index->entries);
    while (entry) {
        struct sb_index_entry *next = entry->hh.next;
        free(entry);
        entry = next;
    }
}
