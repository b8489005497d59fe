/* Maps content to the id that it was recorded under. Only a digest of the content is kept, so an
 * entry is small however long the stack or name. It takes no lock and no memory from the heap. */
#pragma once

#include "core/base.h"

#include <stddef.h>

#define SB_DIGEST_SLOTS 65536U

struct sb_digest {
    uint64_t halves[2];
};

/* All zeros is empty. The second word has the id in place of its half's low bits, which leaves 104
 * bits to compare, so a slot that is read while it is being replaced simply does not match. */
struct sb_digest_table {
    _Atomic uint64_t slots[SB_DIGEST_SLOTS][2];
};

static inline uint64_t sb_folded_product(uint64_t a, uint64_t b)
{
    __extension__ unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* These add to a digest, which starts as all zeros. */
static inline void sb_digest_add_word(struct sb_digest *digest, uint64_t word)
{
    digest->halves[0] = sb_folded_product(digest->halves[0] ^ word, 0x9e3779b97f4a7c15ULL);
    digest->halves[1] = sb_folded_product(digest->halves[1] + word, 0xd1b54a32d192ed03ULL);
}

void sb_digest_add(struct sb_digest *digest, const void *content, size_t bytes);

/* Returns 0 if the digest is not there. */
uint32_t sb_digest_find(struct sb_digest_table *table, const struct sb_digest *digest);

/* In a crowded table this replaces another entry, whose content is then at worst defined again. */
void sb_digest_remember(struct sb_digest_table *table, const struct sb_digest *digest, uint32_t id);
