/* What recording costs the calling thread, estimated from what was recorded.
 * docs/reference/performance.md quotes the figures. */
#pragma once

#include "analysis/input/input.h"
#include "recording/reader/reader.h"

/* Between a call's two times on record. */
#define SB_OVERHEAD_IN_CALL_NS 120

/* The driver's launch is the same code in every program, so its time tells how slow the host is. */
void sb_learn_host_speed(struct sb_input *input, uint64_t launch_ns);

/* What a mark takes at the host's present speed. */
uint32_t sb_mark_ns(const struct sb_input *input);

/* What its stack takes at that speed, with none of ours in the processor's caches. */
uint32_t sb_uncached_stack_ns(const struct sb_input *input, const struct sb_call_record *call);

/* Before its entry, where its stack is read. `returned_ns` is when the thread's last call ended. */
uint64_t sb_overhead_before_ns(uint32_t uncached_stack_ns, uint64_t entry_ns, uint64_t returned_ns);

/* After its return, where its mark is recorded. */
uint64_t sb_overhead_after_ns(uint32_t mark_ns, const struct sb_return_record *returned);

bool sb_record_has_mark(const union sb_record *record);

/* All of these, each at its record. `cupti` says whether CUPTI was tracing at the time. */
uint64_t sb_record_overhead_ns(const struct sb_input *input, const union sb_record *record,
                               uint64_t returned_ns, bool cupti);
