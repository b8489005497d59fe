/* Reads from a stack why a call was made: because the user's line asks for it, or for ends of a
 * library's own. Only the first kind is the user's to drop or change. */
#pragma once

#include "symbols/origin/walk.h"

/* Fills in the origin's `is_direct`, `tuner` and `is_in_pools_allocation`, from its other fields
 * and from the steps between `first` and the site's. */
void sb_read_intent(struct sb_walk *walk, size_t first, size_t site, struct sb_origin *origin);
