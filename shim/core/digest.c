#include "core/digest.h"

#include "recording/format.h"

#include <string.h>

#define ID_MASK ((uint64_t)SB_MAX_DEFINITIONS - 1)
#define PROBES 8

void sb_digest_add(struct sb_digest *digest, const void *content, size_t bytes)
{
    struct sb_digest state = *digest;
    const uint8_t *at = content;
    uint64_t word = 0;
    sb_digest_add_word(&state, ~(uint64_t)bytes);
    for (; bytes >= sizeof word; at += sizeof word, bytes -= sizeof word) {
        memcpy(&word, at, sizeof word);
        sb_digest_add_word(&state, word);
    }
    if (bytes) {
        word = 0;
        memcpy(&word, at, bytes);
        sb_digest_add_word(&state, word);
    }
    *digest = state;
}

static _Atomic uint64_t *slot_for(struct sb_digest_table *table, const struct sb_digest *digest,
                                  uint64_t probe)
{
    return table->slots[(digest->halves[0] + probe) % SB_DIGEST_SLOTS];
}

uint32_t sb_digest_find(struct sb_digest_table *table, const struct sb_digest *digest)
{
    for (unsigned probe = 0; probe < PROBES; probe++) {
        _Atomic uint64_t *slot = slot_for(table, digest, probe);
        uint64_t second = atomic_load_explicit(&slot[1], memory_order_acquire);
        if (!second)
            break;
        if (sb_load_relaxed(&slot[0]) == digest->halves[0] &&
            !((second ^ digest->halves[1]) & ~ID_MASK))
            return (uint32_t)(second & ID_MASK);
    }
    return 0;
}

void sb_digest_remember(struct sb_digest_table *table, const struct sb_digest *digest, uint32_t id)
{
    if (!id)
        return;
    unsigned probe = 0;
    while (probe < PROBES && sb_load_relaxed(&slot_for(table, digest, probe)[1]))
        probe++;
    _Atomic uint64_t *slot = slot_for(table, digest, probe < PROBES ? probe : id % PROBES);
    sb_store_relaxed(&slot[0], digest->halves[0]);
    /* Release: whoever uses the id writes its record after the definition. */
    atomic_store_explicit(&slot[1], (digest->halves[1] & ~ID_MASK) | id, memory_order_release);
}
