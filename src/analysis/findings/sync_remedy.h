/* Says how to do without a wait, in the terms of the line that makes it. */
#pragma once

#include <stdbool.h>

struct sb_sync_use {
    const char *call;
    const char *via; /* may be NULL */
    bool is_direct;  /* see sb_origin */
    bool is_python;
    bool copies_in;
    bool copies_out;
    bool frees;
};

/* Whether the wait may be one that the user can do without. This needs only `via` and `is_direct`.
 */
bool sb_sync_may_have_remedy(const char *via, bool is_direct);

/* NULL for a wait that a library makes for its own ends, where no way around it is known. */
const char *sb_sync_remedy(const struct sb_sync_use *sync);
