/* Puts together a polling loop that is on record in several pieces. */
#pragma once

#include "analysis/pass.h"

/* Takes a poll as it returns. If it goes on with a loop, it takes over the pieces just before it,
 * or where other calls lie between, the two pieces grow to meet them. */
void sb_join_loop(struct sb_pass *pass, struct sb_call *poll);
