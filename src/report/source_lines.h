/* Reads the line of source at a site, from a file that has the digest of the one that ran. */
#pragma once

#include "result/result.h"
#include "symbols/sources/source_file.h"

struct sb_cached_line {
    const struct sb_site *site;
    char *text;
};

/* All zeros is an empty cache. */
struct sb_source_cache {
    SB_LIST(struct sb_cached_line) known;
    const struct sb_source_digest *last_sought;
    struct sb_source_file last_file; /* its text is NULL if that was not found */
};

/* Without its indentation and its secrets; NULL if there is no such file. It lives as long as the
 * cache. */
const char *sb_source_text(struct sb_source_cache *cache, const struct sb_result *result,
                           const struct sb_site *site);
void sb_source_cache_free(struct sb_source_cache *cache);
