/* The sampler's descriptors. They lie far above the numbers that the program is given, and each is
 * checked before use, since the program may close it and open something else in its place. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeros is closed. */
struct sb_descriptor {
    int number;
    uint64_t device;
    uint64_t inode;
};

/* Grows the table of descriptors. That can take milliseconds, for which the first to be opened
 * would otherwise hold the lowest free number. */
void sb_descriptors_make_room(void);

/* False for a while after one was lost: a program that has just closed its descriptors is about to
 * open others, and may count on their numbers. */
bool sb_may_open_descriptor(void);

/* Takes over a descriptor that was just opened, or -1. Returns whether it is kept. */
bool sb_descriptor_keep(struct sb_descriptor *descriptor, int opened);

/* Forgets one that is no longer what was kept. */
bool sb_descriptor_is_ours(struct sb_descriptor *descriptor);
void sb_descriptor_lose(struct sb_descriptor *descriptor);

void sb_descriptor_close(struct sb_descriptor *descriptor);
