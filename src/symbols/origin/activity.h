/* Recognises the work that users know by name, such as data loading, from a stack's frames. */
#pragma once

#include "symbols/origin/walk.h"

/* Sets the origin's activity, outer and is_in_jax. `site` is its site's step, which must have been
 * reached. The walk is spent afterwards. */
void sb_read_activity(struct sb_walk *walk, size_t site, struct sb_origin *origin);
