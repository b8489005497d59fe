/* How the program that `run` started came to its end. */
#pragma once

#include "result/result.h"

#include <stdbool.h>
#include <sys/types.h>

struct sb_ending {
    pid_t pid;
    int status;     /* as waitpid gave it */
    uint64_t at_ns; /* on this host's clock */
    bool by_ctrl_c; /* or by another SIGINT to our whole group */
};

/* Adds what the recording cannot know. With no result, tells only of a signal, on stderr. */
void sb_tell_ending(const struct sb_ending *ending, struct sb_result *result);

/* A shell leaves its loop or script only if its child dies of the Ctrl-C. Returns if the program
 * did not. */
void sb_share_interruption(const struct sb_ending *ending);
