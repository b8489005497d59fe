/* What the return of a wait says about the ends of the work that it waited for. */
#pragma once

#include "analysis/operations/call.h"
#include "analysis/timeline/baselines.h"

/* The return caps every such end. With `outlasted`, it also is the end of the work that most likely
 * ended last. */
void sb_suggest_ends(struct sb_baselines *baselines, const struct sb_call *call, bool outlasted);
