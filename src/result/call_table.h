/* What is known of a CUDA call from its name, whether the driver's or the runtime's. A recording
 * says what each driver call does and can wait for; this table has the finer facts, and serves a
 * result that was loaded from JSON too. */
#pragma once

#include <stdint.h>

enum sb_call_trait {
    SB_TRAIT_SYNCHRONIZES = 1 << 0,
    SB_TRAIT_LAUNCHES = 1 << 1,
    SB_TRAIT_COPIES = 1 << 2,
    SB_TRAIT_ASYNC = 1 << 3,
    /* A copy of several rows or buffers, whose two addresses and size do not describe it. */
    SB_TRAIT_SHAPED = 1 << 4,
    /* The runtime makes it of a first partial row, the whole rows and a last partial row. */
    SB_TRAIT_IN_PIECES = 1 << 5,
    /* The runtime looks up a device variable for it, which can load that variable's module. */
    SB_TRAIT_BY_SYMBOL = 1 << 6,
    /* It gives memory back, and first waits for the whole context. */
    SB_TRAIT_FREES_AND_WAITS = 1 << 7,
    SB_TRAIT_LOADS_MODULE = 1 << 8,
    SB_TRAIT_RESETS_DEVICE = 1 << 9,
    /* A runtime call whose whole job is to put a question to the driver. */
    SB_TRAIT_ONLY_ASKS = 1 << 10,
    SB_TRAIT_ANSWER_CHANGES = 1 << 11,

    /* The kind of memory that a driver call allocates or frees. */
    SB_TRAIT_DEVICE_MEMORY = 1 << 12,
    SB_TRAIT_HOST_MEMORY = 1 << 13,
    SB_TRAIT_POOL_MEMORY = 1 << 14,
    SB_TRAIT_PHYSICAL_MEMORY = 1 << 15,
    SB_TRAIT_MAPPING = 1 << 16,
    /* It pads each row, by an amount that is not on record. */
    SB_TRAIT_PITCHED = 1 << 17,
    SB_TRAIT_MANAGED = 1 << 18,
    /* It allocates nothing, but completes the mapping before it. */
    SB_TRAIT_GRANTS_ACCESS = 1 << 19,
};

/* Returns sb_call_trait flags; 0 for NULL, and for a call of which nothing is known. */
uint32_t sb_call_traits(const char *name);
