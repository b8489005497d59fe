/* What the verdict says of steps, and the part of a result that it weighs when it speaks of them.
 */
#pragma once

#include "analysis/verdict/sentence.h"
#include "result/entries.h"
#include "result/steady_state.h"

/* A shallow copy whose idle lines have only their time in steady steps. */
struct sb_result sb_steady_view(const struct sb_result *result);
void sb_steady_view_free(struct sb_result *view);

/* Returns the line that it names. */
const struct sb_site *sb_say_warmup(struct sb_draft *draft);

void sb_say_stall_per_step(struct sb_draft *draft, const struct sb_entry *entry,
                           struct sb_steady_state steady);

/* Where the GPU hardly idles and the host's wait is spread over many calls, of which `entry` is the
 * largest, no call is the news. Otherwise it says nothing, and returns false. */
bool sb_say_gpu_bound(struct sb_draft *draft, const struct sb_entry *entry,
                      struct sb_steady_state steady);
