/* Finds, for each call site of one run, the same site in another run of a changed program. */
#pragma once

#include "compare/places.h"

/* A place has one partner at most, so a second call like an old one is still new. */
struct sb_sides sb_match_places(const struct sb_result *before, const struct sb_result *after);

/* Likewise for the idle time of the two results whose stalls those are. */
struct sb_sides sb_match_idle_places(const struct sb_sides *stalls);
