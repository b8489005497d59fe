/* Works out which version of each source file ran. Each process or binary that has a site in a file
 * is one use of it, and the file has a digest only if all its uses agree. */
#pragma once

#include "support/index.h"
#include "symbols/symbols.h"

#include <jansson.h>

struct sb_step;
struct sb_source_use;

/* All zeros is empty. */
struct sb_versions {
    SB_LIST(struct sb_source_use) uses;
    struct sb_index index;
    bool has_news; /* something was proved that no folder had saved */
};

void sb_versions_clear(struct sb_versions *versions);

/* For the step of the stack that is a site. It reads no file. */
void sb_versions_add_site(struct sb_symbols *symbols, const struct sb_definitions *definitions,
                          uint32_t stack, const struct sb_step *step);

/* What was proved, for when the files have been touched or moved. Loading takes NULL too. */
json_t *sb_versions_to_json(const struct sb_versions *versions);
void sb_versions_load(struct sb_symbols *symbols, const json_t *list);
