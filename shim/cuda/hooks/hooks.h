/* The hooked calls, as made from the rows of calls.def. */
#pragma once

#include "cuda/hook.h"

extern struct sb_hook *const sb_hooks[];
extern const size_t sb_hook_count;

/* Returns the hook that the driver exports under this symbol, or NULL. */
struct sb_hook *sb_hook_exported_as(const char *symbol, enum sb_variant *variant);

/* Returns the call's newest ABI up to `version`, or NULL. Any suffix of the name is ignored. */
struct sb_hook *sb_hook_named(const char *name, int version);

/* cuGetProcAddress with four and with five arguments. lookup.c wraps them, unrecorded. */
extern struct sb_hook sb_resolver_hook;
extern struct sb_hook sb_resolver_v2_hook;
