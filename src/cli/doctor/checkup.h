/* The checks of `stallblame doctor`, each of which prints its own lines. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum sb_health {
    SB_HEALTH_OK,
    SB_HEALTH_SKIPPED,
    SB_HEALTH_WARNING,
    SB_HEALTH_FAILURE, /* nothing can be recorded */
};

struct sb_checkup {
    uint64_t timeout_ns; /* for each start of the driver */
    unsigned warnings;
    unsigned failures;
};

/* remedy may be NULL. */
void sb_diagnose(struct sb_checkup *checkup, enum sb_health health, const char *topic,
                 const char *remedy, const char *format, ...) __attribute__((format(printf, 5, 6)));

/* Returns whether the driver starts and has a GPU. */
bool sb_check_driver(struct sb_checkup *checkup);

/* Records a start of the driver into an empty folder, and so learns from the shim itself whether it
 * gets to see calls and finds CUPTI. A NULL folder skips the trial. */
void sb_check_recording(struct sb_checkup *checkup, const char *shim, const char *folder);

/* Returns a new, empty folder where recordings would go, or NULL. The caller frees the path. */
char *sb_check_output(struct sb_checkup *checkup, const char *path);

/* Says which ways of looking at a thread work here. */
void sb_check_sampling(struct sb_checkup *checkup);

/* shim may be NULL. */
void sb_check_environment(struct sb_checkup *checkup, const char *shim);
void sb_check_program(struct sb_checkup *checkup, const char *path);
