/* Merges structs by their tables. */
#pragma once

#include "analysis/partial/fields.h"

/* Where each key is, in all the lists of one job. All zeros is empty. */
struct sb_merge_index {
    struct sb_merge_place *places;
};

/* Lists move, so one is known by its row and by its owner's place, which is NULL at the top. */
struct sb_merge_owner {
    struct sb_merge_index *index;
    const struct sb_merge_place *place;
};

/* Adds `from` to `into`. What is moved is left as zeros, and `from` is still to be freed. */
void sb_merge_fields(struct sb_merge_owner owner, const struct sb_field *table, void *into,
                     void *from);

/* The number of the item with the same keys as `item`, in the owner's list of those that `table`
 * describes; or `next`, which the caller then appends. The owner becomes that item. */
size_t sb_merge_find(struct sb_merge_owner *owner, const struct sb_field *table, const void *item,
                     size_t next);

void sb_merge_index_free(struct sb_merge_index *index);
