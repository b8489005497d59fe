/* The hooked calls, as made from the rows of calls.def. */
#pragma once

#include "core/base.h"
#include "recording/format.h"

/* In the second variant, stream 0 is the calling thread's default stream. */
enum sb_variant {
    SB_VARIANT_LEGACY,
    SB_VARIANT_PER_THREAD,
    SB_VARIANT_COUNT
};

/* One ABI of one call. A program reaches it through the driver's export or through a pointer from
 * cuGetProcAddress. Each route has its own target, since that pointer may be another function, even
 * another preload's hook that goes on to call the export. */
struct sb_hook {
    const char *name;
    int version; /* the first CUDA version with this ABI */
    enum sb_action action;
    enum sb_scope scope;
    enum sb_api_flags flags;
    const char *symbols[SB_VARIANT_COUNT]; /* the second is NULL if there is but one variant */
    void *exported_wrappers[SB_VARIANT_COUNT];
    void *looked_up_wrappers[SB_VARIANT_COUNT];
    void *_Atomic looked_up_targets[SB_VARIANT_COUNT];
    void *_Atomic exported_targets[SB_VARIANT_COUNT];
    _Atomic uint32_t api_id;
};

extern struct sb_hook *const sb_hooks[];
extern const size_t sb_hook_count;

/* Returns the hook that the driver exports under this symbol, or NULL. */
struct sb_hook *sb_hook_exported_as(const char *symbol, enum sb_variant *variant);

/* Returns the call's newest ABI up to `version`, or NULL. Any suffix of the name is ignored. */
struct sb_hook *sb_hook_named(const char *name, int version);

/* cuGetProcAddress with four and with five arguments. lookup.c wraps them, unrecorded. */
extern struct sb_hook sb_resolver_hook;
extern struct sb_hook sb_resolver_v2_hook;
