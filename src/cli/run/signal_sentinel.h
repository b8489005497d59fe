/* A signal does not say whether it was sent to `run` alone, or to its whole group or job. The
 * sentinel is an idle process beside the program, which gets the signal only in the second case. */
#pragma once

#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/types.h>

struct sb_sentinel {
    pid_t pid; /* not positive if there is none */
    int socket;
};

/* The signals must be blocked. `command` must be the end of this process's own arguments. */
struct sb_sentinel sb_sentinel_start(const sigset_t *signals, char *const *command);

/* Whether the same sender gave it this signal too. A no takes a tenth of a second. */
bool sb_sentinel_also_got(struct sb_sentinel *sentinel, const struct signalfd_siginfo *info);

void sb_sentinel_stop(struct sb_sentinel *sentinel);
