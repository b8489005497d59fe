/* Runs the user's launcher, and takes the hosts' answers from its output. */
#pragma once

#include "cli/gather/lines.h"
#include "support/error.h"

struct sb_launch_outcome {
    int exit_code;
    bool was_stopped; /* by us: the time was up, or the user would wait no longer */
};

/* A timeout of 0 sets no limit. Returns 0, or a negative errno if it could not be started. */
int sb_run_launcher(char *const *command, uint64_t timeout_ns, struct sb_answers *answers,
                    struct sb_launch_outcome *out, struct sb_error *error);
