/* Puts NVTX ranges on record. A range is held back until a CUDA call is made inside it, and one
 * that ends soon without any is never written. */
#pragma once

#include "core/base.h"
#include "nvtx/range_names.h"

/* A handle that ends nothing. */
#define SB_NO_RANGE UINT64_MAX

/* Each domain's ranges nest by themselves. 0 is the default domain, and 1 is taken. */
void sb_range_push(uint32_t domain, struct sb_range_name name);
void sb_range_pop(uint32_t domain);

/* These may begin and end on any thread, and enclose every thread's calls. */
uint64_t sb_range_start(struct sb_range_name name);
void sb_range_end(uint64_t handle);

/* At the calling thread's first CUDA call. */
void sb_ranges_admit_thread(void);

void sb_ranges_in_forked_child(void);

extern atomic_bool sb_ranges_are_due;
void sb_ranges_write_due(void);

/* Before a call's record is written. */
static inline void sb_ranges_before_call(void)
{
    if (SB_UNLIKELY(atomic_load_explicit(&sb_ranges_are_due, memory_order_acquire)))
        sb_ranges_write_due();
}
