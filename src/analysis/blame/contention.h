/* Rule 5: the kernels of other streams that were on the device during a share. They get no blame,
 * but a mark cannot tell running from being queued behind them. */
#pragma once

#include "analysis/blame/blamed.h"
#include "analysis/timeline/tracker.h"

/* Adds them as bystanders of the blamed call's latest part. */
void sb_list_contenders(struct sb_tracker *tracker, const struct sb_op *op, uint64_t from_ns,
                        uint64_t to_ns, struct sb_blamed *blamed);
