/* How the program that `run` started came to its end. */
#pragma once

#include "analysis/result.h"

#include <sys/types.h>

struct sb_ending {
    pid_t pid;
    int status;     /* as waitpid gave it */
    uint64_t at_ns; /* on this host's clock */
};

/* Adds what the recording cannot know. With no result, tells only of a signal, on stderr. */
void sb_tell_ending(const struct sb_ending *ending, struct sb_result *result);
