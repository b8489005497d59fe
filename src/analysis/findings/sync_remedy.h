/* Says how to do without a wait, in the terms of the line that makes it. */
#pragma once

#include <stdbool.h>

struct sb_sync_use {
    const char *call;
    const char *via; /* may be NULL */
    bool is_python;
    bool copies_in;
    bool copies_out;
    bool frees;
};

const char *sb_sync_remedy(const struct sb_sync_use *sync);
