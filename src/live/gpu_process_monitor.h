/* Asks NVML now and then how many processes each GPU has, and notes that in the recording. */
#pragma once

#include <sys/types.h>

/* It is a process of its own, so that however slow NVML is to start or to answer, nothing waits for
 * it. Returns its pid, or -1. */
pid_t sb_gpu_process_monitor_start(const char *folder);

/* Returns at once. */
void sb_gpu_process_monitor_stop(pid_t monitor);
