/* What the call table says of one call, and where that call leads. */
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
