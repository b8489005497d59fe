/* The stage of a process's pass that draws up its accounts for the job's step. It does next to
 * nothing for a process that is no rank and does not use NCCL. */
#pragma once

#include "analysis/input/host_stretch.h"
#include "analysis/ranks/account.h"
#include "analysis/timeline/tracker.h"
#include "recording/reader/record.h"

struct sb_rank_pass;

struct sb_rank_pass *sb_rank_pass_begin(struct sb_tracker *tracker);

/* Sees each record after the tracker has. */
void sb_rank_pass_take_record(struct sb_rank_pass *pass, const union sb_record *record);
void sb_rank_pass_take_call(struct sb_rank_pass *pass, const struct sb_call *call,
                            const struct sb_host_time *host);

/* Takes a resolved operation that does work. */
void sb_rank_pass_take_op(struct sb_rank_pass *pass, const struct sb_op *op);

/* All calls and operations from before that time have been taken. */
void sb_rank_pass_advance(struct sb_rank_pass *pass, uint64_t until_ns);

/* Once the result lists what had not ended, and only that is left in the timeline. Frees `pass`. */
void sb_rank_pass_end(struct sb_rank_pass *pass, sb_rank_accounts *accounts);
