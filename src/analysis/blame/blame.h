/* Rules 4 and 5: shares a call's wait among the operations on its critical path. */
#pragma once

#include "analysis/pass.h"

/* Adds a part for each share, and returns their sum. */
uint64_t sb_blame_wait(struct sb_pass *pass, const struct sb_call *call, struct sb_blamed *blamed);

/* What was running, of all that a call which has not returned can wait for; or NULL. */
const struct sb_op *sb_running_for(struct sb_pass *pass, const struct sb_call *call);
