/* What recording costs the program, estimated from how much was recorded. */
#pragma once

#include "recording/reader.h"

/* `cupti` says whether CUPTI was tracing at the time. */
uint64_t sb_record_overhead_ns(const struct sb_definitions *definitions,
                               const union sb_record *record, bool cupti);
