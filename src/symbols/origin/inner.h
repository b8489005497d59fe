/* Finds the line inside a library that says more than the user's one line around it. */
#pragma once

#include "symbols/origin/walk.h"

/* Sets the origin's inner and inner_via, from the steps from `first` up to the site. */
void sb_read_inner(struct sb_walk *walk, size_t first, size_t site, struct sb_origin *origin);
