/* Loads one segment into memory, unpacking it if need be. */
#pragma once

#include "support/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sb_segment {
    char *path;
    uint8_t *bytes; /* allocated by the first load and reused by later ones */
    size_t capacity;
    size_t size;  /* 0 if not even the header is there */
    bool cut_off; /* a packed file that ends early */
};

/* Returns 0, -ENOENT if there is no such segment, or another negative errno if it cannot be read
 * or is not a segment of a known version. */
int sb_segment_load(struct sb_segment *segment, const char *prefix, uint32_t sequence,
                    struct sb_error *error);

/* Loads the process's checkpoint, which then holds at least its whole header. */
int sb_segment_load_checkpoint(struct sb_segment *segment, const char *prefix,
                               struct sb_error *error);

void sb_segment_free(struct sb_segment *segment);
