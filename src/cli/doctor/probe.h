/* Starts the driver in a child, since a broken one can hang or crash whoever asks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SB_PROBE_TEXT_BYTES 512

/* Not standard output, where a driver or another preload may print. */
#define SB_PROBE_ANSWER_FD 3

enum sb_probe_stage {
    SB_PROBE_SILENT,
    SB_PROBE_NO_DRIVER,
    SB_PROBE_DONE,
};

struct sb_probe {
    enum sb_probe_stage stage;
    int driver_version; /* 12040 for CUDA 12.4 */
    int result;         /* cuInit's */
    int gpu_count;
    char driver[SB_PROBE_TEXT_BYTES]; /* its path, or why it did not load */
    char error[SB_PROBE_TEXT_BYTES];  /* the result's name */
    char gpu[SB_PROBE_TEXT_BYTES];    /* the first one's name */
    char cupti[SB_PROBE_TEXT_BYTES];  /* its path, if it was loaded */
    bool timed_out;
};

/* All zeros starts it without the shim. */
struct sb_probe_setting {
    const char *shim;
    const char *folder;
    bool cupti;
};

struct sb_probe sb_probe_driver(struct sb_probe_setting setting, uint64_t timeout_ns);
