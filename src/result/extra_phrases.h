/* Words for what a host thread did, and for a part of a step or of a rank's extra time. A returned
 * phrase lives in the pool. */
#pragma once

#include "result/causes.h"
#include "support/string_pool.h"

/* "computing", "waiting for the GIL". */
const char *sb_host_kind_words(enum sb_host_kind kind);

/* "data loading, waiting for I/O in DataLoader.__next__" */
const char *sb_host_doing_phrase(struct sb_string_pool *pool, enum sb_host_activity activity,
                                 enum sb_host_kind kind, const char *via);

/* "at train.py:41", or "between the call at a.cu:10 and the call at a.cu:55". */
const char *sb_idle_place(struct sb_string_pool *pool, const struct sb_site *site,
                          const struct sb_site *after);

/* "garbage collection", "kernel relax", "cudaMalloc in the driver". */
const char *sb_extra_cause_subject(struct sb_string_pool *pool, const struct sb_extra_cause *cause);

/* "at train.py:9", "launched at a.cu:4", "made at llama.py:80 under train.py:9"; or NULL if it has
 * no site. */
const char *sb_extra_cause_place(struct sb_string_pool *pool, const struct sb_extra_cause *cause);

/* Both together. */
const char *sb_extra_cause_phrase(struct sb_string_pool *pool, const struct sb_extra_cause *cause);
