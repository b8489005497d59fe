/* A 64-bit hash of a sequence of 16-byte blocks. Each block has keys of its own and is added in, so
 * that the multiplications can overlap. */
#pragma once

#include "core/digest.h"

/* Starts as all zeros. */
struct sb_block_hash {
    uint64_t sum;
    uint64_t key_a;
    uint64_t key_b;
};

static inline void sb_hash_block(struct sb_block_hash *hash, uint64_t a, uint64_t b)
{
    hash->key_a += 0x9e3779b97f4a7c15U;
    hash->key_b += 0xc2b2ae3d27d4eb4fU;
    hash->sum += sb_folded_product(a ^ hash->key_a, b ^ hash->key_b);
}
