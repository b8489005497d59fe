/* Tells threads that merely watch the GPU, as watchdogs do, from those that wait for it. */
#pragma once

#include "analysis/pass.h"

void sb_count_poll(struct sb_pass *pass, const struct sb_call *call);

/* Once all of the process's calls are in its totals. */
void sb_find_background_threads(struct sb_pass *pass);
