/* The folder that `run` records into. */
#pragma once

#include "support/error.h"
#include "support/memory.h"

#include <stdint.h>

struct sb_run_folder {
    char *path;           /* as the user would write it */
    SB_LIST(char *) made; /* the folders that were created for it, outermost first */
};

/* Makes sure of a writable folder that holds no earlier run: the one requested, or a new one if
 * that is NULL. Other ranks of a job may already be recording into it; rank is -1 outside a job.
 * Returns 0 or a negative errno. *out starts as zeros, and is to be closed either way. */
int sb_run_folder_open(const char *requested, int32_t rank, struct sb_run_folder *out,
                       struct sb_error *error);

/* Removes the folders that were made for it, if they are still empty. */
void sb_run_folder_close(struct sb_run_folder *folder);
