/* The ranges that are open, in each thread and in the process as a whole. */
#pragma once

#include <stdint.h>

/* A range's or a domain's name. Equal names are one pointer, which lives for good. */
struct sb_range_name;

/* Returns NULL for a NULL text, or once there are too many names. */
const struct sb_range_name *sb_range_name(const char *text);
const char *sb_range_name_text(const struct sb_range_name *name);

/* Each domain's ranges nest by themselves. A range without a name is left out of the path. */
void sb_range_push(const void *domain, const struct sb_range_name *name);
void sb_range_pop(const void *domain);

/* These may begin and end on any thread. The latest one that is open encloses every thread's. */
uint64_t sb_range_start(const struct sb_range_name *name);
void sb_range_end(uint64_t handle);

/* Returns the id of the range around the calling thread, putting it on record, or 0. */
uint32_t sb_range_here(void);
