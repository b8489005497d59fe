/* How long a copy or memset itself took on the GPU, where that can be told. */
#pragma once

#include "analysis/timeline/tracker.h"

/* Describes one operation that moves bytes. Its own_ns is 0 if it was not timed. */
struct sb_copies sb_copy_of(struct sb_tracker *tracker, const struct sb_op *op);

/* Whether a copy that took this long by itself went at the pace of a file under its host memory. */
bool sb_copy_read_file(const struct sb_call *call, uint64_t own_ns);
