/* A signal does not say whether it was sent to `run` alone, or to its whole group or job. The
 * witness is an idle process beside the program, which gets the signal only in the second case. */
#pragma once

#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/types.h>

struct sb_witness {
    pid_t pid; /* not positive if there is none */
    int socket;
};

/* The signals must be blocked. `command` must be the end of this process's own arguments. */
struct sb_witness sb_witness_start(const sigset_t *signals, char *const *command);

/* Whether the same sender gave it this signal too. A no takes a tenth of a second. */
bool sb_witness_also_got(struct sb_witness *witness, const struct signalfd_siginfo *info);

void sb_witness_stop(struct sb_witness *witness);
