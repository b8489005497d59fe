/* Gives each different key a number, counting from 0, for use as an index into a list. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SB_KEY_WORDS 6

/* Numbers and interned pointers; unused words are zero. */
struct sb_key {
    uint64_t words[SB_KEY_WORDS];
};

#define SB_KEY(...) (&(struct sb_key){{__VA_ARGS__}})
#define SB_WORD(pointer) ((uint64_t)(uintptr_t)(pointer))

/* All zeros is an empty index. */
struct sb_index {
    struct sb_index_entry *entries;
};

/* Returns the key's number. A new key is given `next`, so the caller appends if it gets that. */
size_t sb_index_of(struct sb_index *index, const struct sb_key *key, size_t next);
bool sb_index_find(const struct sb_index *index, const struct sb_key *key, size_t *number);
void sb_index_clear(struct sb_index *index);

/* Yields the address of the list's item for a key, appending a zeroed one if the key is new. */
#define SB_ITEM_FOR(index, key, list)                                                              \
    __extension__({                                                                                \
        size_t number_ = sb_index_of(index, key, (list).count);                                    \
        number_ == (list).count ? SB_APPEND(list) : &(list).items[number_];                        \
    })
