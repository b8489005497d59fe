/* Rule 1: the driver calls under one runtime call count as one call, gaps included. */
#pragma once

#include "analysis/pass.h"

/* Blames a driver call, and adds the user's call to the totals once that is complete. */
void sb_blame_call(struct sb_pass *pass, const struct sb_call *call);

/* Completes the thread's last call, and frees what grouping holds for it. */
void sb_end_grouping(struct sb_pass *pass, struct sb_thread_state *thread);
