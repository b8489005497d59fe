/* The recording's notes of how many processes NVML saw on a GPU. It is a text file, with a line
 * for each time that a GPU had several: host, time, UUID, count, and the first pids. */
#pragma once

#include "recording/format.h"

#include <stdint.h>

#define SB_GPU_PROCESSES_MAX_PIDS 32

struct sb_gpu_processes {
    char host[256];
    uint64_t at_ns; /* on the recording's clock */
    char uuid[96];
    uint32_t count;
    uint32_t
        pids[SB_GPU_PROCESSES_MAX_PIDS]; /* as NVML gave them, which may be in another namespace */
};

/* A failure costs only that line. */
void sb_gpu_processes_append(const char *folder, const struct sb_gpu_processes *sample);

/* Passes on each line that is sound. */
void sb_gpu_processes_read(const char *folder,
                           void (*take)(const struct sb_gpu_processes *, void *), void *data);
