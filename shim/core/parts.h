/* The benchmark builds a shim whose parts it can switch off between two steps of one process, since
 * processes differ by more than a part costs. The product has no such switch. */
#pragma once

#include "core/base.h"

enum sb_part {
    SB_PART_CALLS = 1,
    SB_PART_STACKS = 2,
    SB_PART_FORWARD_LINES = 4,
    SB_PART_MARKS = 8,
    SB_PART_SAMPLES = 16,
    SB_PART_SHARED_MARKS = 32,
    SB_PART_LONG_SAMPLING_PAUSES = 64,
};

#ifdef SB_SWITCHABLE_PARTS
extern volatile unsigned sb_parts_off;
#define sb_is_off(part) SB_UNLIKELY(sb_parts_off &(part))
#else
#define sb_is_off(part) false
#endif
