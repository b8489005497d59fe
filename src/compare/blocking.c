#include "compare/blocking.h"

#include "result/call_table.h"
#include "support/times.h"

#include <string.h>

/* A call that only may block counts from this much waiting on. */
#define LEAST_WAIT_NS SB_MS

static bool has_trait(const struct sb_stall *stall, uint32_t traits)
{
    return sb_call_traits(stall->call) & traits;
}

static bool is_on_device(enum sb_memory_kind kind)
{
    return kind == SB_MEMORY_DEVICE || kind == SB_MEMORY_ARRAY;
}

static bool copy_blocks(const struct sb_stall *stall)
{
    bool is_async = has_trait(stall, SB_TRAIT_ASYNC);
    SB_EACH (copies, stall->copies)
        if (is_async ? copies->destination == SB_MEMORY_PAGEABLE
                     : !is_on_device(copies->source) || !is_on_device(copies->destination))
            return true;
    return !is_async && !stall->copies.count;
}

/* It waits for earlier work whenever there is any. */
static bool always_blocks(const struct sb_stall *stall)
{
    if (has_trait(stall, SB_TRAIT_COPIES))
        return copy_blocks(stall);
    return has_trait(stall, SB_TRAIT_SYNCHRONIZES | SB_TRAIT_FREES_AND_WAITS);
}

/* A report that does not say what a copy moved gets the benefit of the doubt. */
static bool could_block(const struct sb_entry *entry, const char *call)
{
    SB_EACH (each, entry->stalls) {
        const struct sb_stall *stall = *each;
        if (strcmp(stall->call, call) == 0 &&
            (always_blocks(stall) || sb_awaited_ns(stall) || !stall->copies.count))
            return true;
    }
    return false;
}

/* A full queue holds up whichever launch meets it, which is no fault of that line. */
static bool did_block(const struct sb_stall *stall)
{
    return !has_trait(stall, SB_TRAIT_LAUNCHES) && sb_awaited_ns(stall) >= LEAST_WAIT_NS;
}

const struct sb_stall *sb_new_blocking_stall(const struct sb_place *place)
{
    SB_EACH (each, place->entry->stalls) {
        const struct sb_stall *stall = *each;
        if (place->partner
                ? always_blocks(stall) && !could_block(place->partner->entry, stall->call)
                : always_blocks(stall) || did_block(stall))
            return stall;
    }
    return NULL;
}
