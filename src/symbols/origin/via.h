/* Names the library function that a site called, as its user would write it. */
#pragma once

#include "symbols/origin/walk.h"

/* Looks at the steps from `first` up to the site. Returns an interned name, or NULL. */
const char *sb_via(struct sb_walk *walk, size_t first, size_t site);

/* Names what the site called only if that is an operator of PyTorch: "aten::mm". */
const char *sb_via_operator(struct sb_walk *walk, size_t first, size_t site);
