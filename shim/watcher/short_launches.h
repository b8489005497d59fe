/* Learns which launches are short. A mark tells nothing unless a poll finds it pending, so such a
 * launch needs none while the GPU keeps up and the next poll is far off. */
#pragma once

#include "driver/mark_pool.h"

#define SB_MARK_ALL_VARIABLE "STALLBLAME_MARK_ALL"

/* A short launch has ended well within this time, so it needs a mark only this near a poll. */
#define SB_MARKED_BEFORE_POLL_NS (60 * SB_US)

struct sb_launch_verdict {
    sb_launch_kind kind;
    bool is_short;
};

/* Also counts the launch as a short run, if the GPU keeps up, until a poll shows otherwise. */
struct sb_launch_verdict sb_judge_launch(const struct sb_call_record *launch, bool gpu_keeps_up);

/* A poll found the group's mark pending, so long after its launch, and after it could start. */
void sb_group_was_pending(const struct sb_launch_group *group, uint64_t launched_for_ns,
                          uint64_t running_for_ns);

/* For the watcher: when it will poll next, or 0 if that is soon or not known, and whether any
 * launch has gone without a mark since the poll before. */
void sb_expect_poll_at(uint64_t poll_ns, bool marks_were_shared);

/* Only the polls that are to time short launches count. */
bool sb_poll_is_far_off(uint64_t now_ns);

/* Reads the user's setting, before the first launch. Until then no launch is short. */
void sb_short_launches_start(void);
