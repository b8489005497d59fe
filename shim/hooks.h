/* The hooked calls, as made from the rows of calls.def. */
#pragma once

#include "base.h"
#include "recording/format.h"

/* In the second variant, stream 0 is the calling thread's default stream. */
enum sb_variant {
    SB_VARIANT_LEGACY,
    SB_VARIANT_PER_THREAD,
    SB_VARIANT_COUNT
};

/* One ABI of one call. A program reaches it through our export or through a pointer that it looked
 * up. Each route has its own target, or another preload that looks up what it hooks would be sent
 * back to itself. */
struct sb_hook {
    const char *name;
    int version; /* the first CUDA version with this ABI */
    enum sb_action action;
    enum sb_scope scope;
    enum sb_api_flags flags;
    const char *symbols[SB_VARIANT_COUNT]; /* the second is NULL if there is but one variant */
    void *looked_up_wrappers[SB_VARIANT_COUNT];
    void *_Atomic looked_up_targets[SB_VARIANT_COUNT];
    void *_Atomic exported_targets[SB_VARIANT_COUNT];
    _Atomic uint32_t api_id;
};

extern struct sb_hook *const sb_hooks[];
extern const size_t sb_hook_count;

/* Returns the hook that the driver exports under this symbol, or NULL. */
struct sb_hook *sb_hook_exported_as(const char *symbol, enum sb_variant *variant);

/* Returns where our export of the hook leads, or NULL if there is no driver or it lacks
 * the call. */
void *sb_exported_target(struct sb_hook *hook, enum sb_variant variant);

/* cuGetProcAddress with four and with five arguments. lookup.c wraps them, unrecorded. */
extern struct sb_hook sb_resolver_hook;
extern struct sb_hook sb_resolver_v2_hook;
