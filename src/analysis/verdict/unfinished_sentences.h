/* Says what faulted, and what had not ended when the recording did. The first such sentence is the
 * verdict, and a report goes on with more of them. */
#pragma once

#include "analysis/verdict/sentence.h"

struct sb_sentence sb_fault_sentence(struct sb_string_pool *pool, const struct sb_result *result,
                                     const struct sb_fault *fault);

/* `others` is how many more threads the sentence speaks for. */
struct sb_sentence sb_wait_sentence(struct sb_string_pool *pool, const struct sb_result *result,
                                    const struct sb_waiting *waiting, size_t others);
struct sb_sentence sb_running_sentence(struct sb_string_pool *pool, const struct sb_result *result,
                                       const struct sb_running *running);

struct sb_sentence sb_away_sentence(struct sb_string_pool *pool, const struct sb_result *result,
                                    const struct sb_away *away);

/* Whether it deserves a sentence: it has been away for long, and for longer than is usual there. */
bool sb_is_stuck(const struct sb_result *result, const struct sb_away *away);

/* How many waits are like this one, counting it; or 0 if one of those comes before it. */
size_t sb_like_waits(const struct sb_result *result, const struct sb_waiting *waiting);

bool sb_awaits(const struct sb_waiting *waiting, const struct sb_running *running);

/* Whether it deserves a sentence: no call waits for it, and its process has not exited. */
bool sb_is_still_running(const struct sb_result *result, const struct sb_running *running);

/* ", with 3 operations queued behind it", or nothing. */
const char *sb_queue_phrase(struct sb_string_pool *pool, uint64_t queued);
