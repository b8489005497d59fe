/* A thread may end before its nodes run, as DataParallel's do in every step. So all threads share
 * one table, in blocks of consecutive numbers, where a new block replaces the oldest of its set. */
#include "autograd/forward_stacks.h"

#include "core/base.h"
#include "recording/format.h"

#define BLOCK_NODES 256U
#define SET_BITS 7
#define SETS (1U << SET_BITS)
#define WAYS 8U
#define LEAF_SET_BITS 13
#define LEAF_WAYS 4U

#define GOLDEN_RATIO 0x9e3779b97f4a7c15U

/* An entry is one word, so that it is read whole: two stack ids below a part of its block's key. */
#define ID_BITS 24
#define ID_MASK ((1U << ID_BITS) - 1)
#define TAG_SHIFT (2 * ID_BITS)
_Static_assert((SB_MAX_DEFINITIONS - 1) >> ID_BITS == 0, "a stack's id does not fit");

static _Alignas(SB_CACHE_LINE_BYTES) _Atomic uint64_t keys[SETS][WAYS];
static atomic_uint replaced[SETS];
static _Atomic uint64_t entries[SETS][WAYS][BLOCK_NODES];

/* The address is mixed with its entry, so that a pair that is half replaced does not match. */
struct leaf {
    _Atomic uint64_t entry;
    _Atomic uint64_t check;
};

/* Each set has its newest first. */
static _Alignas(SB_CACHE_LINE_BYTES) struct leaf leaves[1U << LEAF_SET_BITS][LEAF_WAYS];

struct block {
    uint64_t key;
    unsigned set;
};

static struct block block_of(uint64_t thread, uint64_t sequence_number)
{
    uint64_t index = sequence_number / BLOCK_NODES;
    return (struct block){
        .key = (thread << 40 ^ index) * GOLDEN_RATIO,
        .set = (unsigned)(((thread * GOLDEN_RATIO >> (64 - SET_BITS)) + index) % SETS),
    };
}

/* WAYS if it is not there. */
static unsigned way_of(struct block block)
{
    unsigned way = 0;
    while (way < WAYS && sb_load_relaxed(&keys[block.set][way]) != block.key)
        way++;
    return way;
}

static uint64_t packed(struct sb_forward forward)
{
    return (uint64_t)forward.outer << ID_BITS | forward.stack;
}

static struct sb_forward unpacked(uint64_t entry)
{
    return (struct sb_forward){entry & ID_MASK, entry >> ID_BITS & ID_MASK};
}

void sb_forward_remember(uint64_t thread, uint64_t sequence_number, struct sb_forward forward)
{
    struct block block = block_of(thread, sequence_number);
    unsigned way = way_of(block);
    if (SB_UNLIKELY(way == WAYS)) {
        way = replaced[block.set]++ % WAYS;
        for (unsigned i = 0; i < BLOCK_NODES; i++)
            sb_store_relaxed(&entries[block.set][way][i], 0);
        keys[block.set][way] = block.key;
    }
    sb_store_relaxed(&entries[block.set][way][sequence_number % BLOCK_NODES],
                     block.key >> TAG_SHIFT << TAG_SHIFT | packed(forward));
}

struct sb_forward sb_forward_find(uint64_t thread, uint64_t sequence_number)
{
    struct block block = block_of(thread, sequence_number);
    unsigned way = way_of(block);
    uint64_t entry =
        way < WAYS ? sb_load_relaxed(&entries[block.set][way][sequence_number % BLOCK_NODES]) : 0;
    /* Another thread may have replaced the block meanwhile. */
    return unpacked((entry ^ block.key) >> TAG_SHIFT ? 0 : entry);
}

static struct leaf *leaf_set(const void *node)
{
    return leaves[(uintptr_t)node * GOLDEN_RATIO >> (64 - LEAF_SET_BITS)];
}

static uint64_t check_of(const void *node, uint64_t entry)
{
    return (uintptr_t)node ^ entry * GOLDEN_RATIO;
}

/* We do not see a node's end, but the next leaf at its address takes over its place. */
void sb_forward_remember_leaf(const void *node, struct sb_forward forward)
{
    struct leaf *set = leaf_set(node);
    uint64_t entry = packed(forward);
    uint64_t check = check_of(node, entry);
    for (struct leaf *leaf = set; leaf < set + LEAF_WAYS; leaf++) {
        uint64_t older_entry = sb_load_relaxed(&leaf->entry);
        uint64_t older_check = sb_load_relaxed(&leaf->check);
        sb_store_relaxed(&leaf->entry, entry);
        sb_store_relaxed(&leaf->check, check);
        if (older_check == check_of(node, older_entry))
            return;
        entry = older_entry;
        check = older_check;
    }
}

struct sb_forward sb_forward_find_leaf(const void *node)
{
    struct leaf *set = leaf_set(node);
    for (struct leaf *leaf = set; leaf < set + LEAF_WAYS; leaf++) {
        uint64_t entry = sb_load_relaxed(&leaf->entry);
        if (sb_load_relaxed(&leaf->check) == check_of(node, entry))
            return unpacked(entry);
    }
    return (struct sb_forward){0};
}
