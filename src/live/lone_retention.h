/* Retention for one process that no `run` supervises. The shim starts it. */
#pragma once

#include "recording/folder.h"

#include <sys/types.h>

/* Packs, sums and drops the process's segments until its recording ends. Returns at once if another
 * process does so already. */
void sb_retain_alone(const struct sb_process_files *files, pid_t pid, uint64_t max_bytes);
