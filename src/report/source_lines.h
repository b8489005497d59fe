/* Reads the line of source at a site. Paths come from a recording, so none is trusted. */
#pragma once

#include "analysis/result.h"

struct sb_cached_line {
    const struct sb_site *site;
    char *text;
};

/* All zeros is an empty cache. */
struct sb_source_cache {
    SB_LIST(struct sb_cached_line) known;
};

/* Without its indentation; NULL if it cannot be read. It lives as long as the cache. */
const char *sb_source_text(struct sb_source_cache *cache, const struct sb_result *result,
                           const struct sb_site *site);
void sb_source_cache_free(struct sb_source_cache *cache);
