/* MPI spins while it waits, and mpi4py has no Python frames. Where a running thread's native stack
 * cannot be read, as in Docker and gVisor, only the text of the user's line shows such a wait. */
#pragma once

#include "support/index.h"
#include "symbols/symbols.h"

/* All zeros is empty. */
struct sb_mpi_lines {
    struct sb_index known; /* each file that was read, and each such line of it */
};

bool sb_line_calls_mpi(struct sb_mpi_lines *lines, const struct sb_site *site);
