/* Words for the things in a result, alike in the verdict and in every format. A returned phrase
 * lives in the pool. */
#pragma once

#include "result/result.h"
#include "support/units.h"

/* "at nbody.cu:58", or as much of that as is known: "in step()", "at app+0x1a2b". */
const char *sb_at(struct sb_string_pool *pool, const struct sb_site *site);
const char *sb_function_phrase(struct sb_string_pool *pool, const char *function);
const char *sb_kernel_phrase(struct sb_string_pool *pool, const char *name);

/* What the user wrote: "thrust::copy" or "cudaMemcpy". */
const char *sb_call_phrase(const char *call, const char *via);

/* "kernel move_bodies", "an earlier cudaMemcpyAsync", "start-up (JIT)". */
const char *sb_cause_phrase(struct sb_string_pool *pool, const struct sb_cause_key *key);

/* "launched at a.cu:3", with the verb that suits the kind. An operation that has an origin is
 * placed there instead: "in the backward pass of train.py:12", "captured at a.cu:9". */
const char *sb_launch_verb(enum sb_cause_kind kind);
const char *sb_launch_phrase(struct sb_string_pool *pool, const struct sb_cause_key *key);

/* The same in two parts: "in the backward pass of", and "train.py:12". */
struct sb_place_phrase {
    const char *lead;
    const char *place;
};

struct sb_place_phrase sb_launch_parts(struct sb_string_pool *pool, const struct sb_cause_key *key);

/* "kernels", "earlier copies", "start-up". */
const char *sb_kind_plural(enum sb_cause_kind kind);

/* "2 s for kernels, 3 ms for start-up and 1 ms for transfers": the largest, up to the limit. */
const char *sb_kinds_phrase(struct sb_string_pool *pool,
                            const uint64_t by_kind_ns[SB_CAUSE_KIND_COUNT], size_t limit);

/* "10 x 2.00 MB from device to pageable host", and ", 1.80 GB/s" where that is known. */
const char *sb_copies_phrase(struct sb_string_pool *pool, const struct sb_copies *copies);
const char *sb_route_phrase(struct sb_string_pool *pool, const struct sb_copies *copies);
const char *sb_rate_phrase(struct sb_string_pool *pool, const struct sb_copies *copies);

/* "rank 3", or "process 4711". */
const char *sb_process_phrase(struct sb_string_pool *pool, const struct sb_result *result,
                              size_t process);

/* "the main thread", "rank 3's thread 4712 (loader)". */
const char *sb_thread_phrase(struct sb_string_pool *pool, const struct sb_result *result,
                             size_t process, uint32_t tid);

/* What goes before item `index` of `count` in "a, b and c". */
const char *sb_list_separator(size_t index, size_t count);
