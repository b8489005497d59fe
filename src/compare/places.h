/* Describes the stalls, or the idle time, of two results in terms that outlast an edit and a change
 * of folder. */
#pragma once

#include "report/idle_entries.h"
#include "result/entries.h"

/* All strings come from one pool, so equal ones are equal pointers across both results. */
struct sb_place {
    const struct sb_entry *entry; /* or else: */
    const struct sb_idle_entry *idle;
    const struct sb_site *site;
    const char *name;     /* what the user called, or the activity of idle time */
    const char *path;     /* of its file or module; a file that both have goes by the later path */
    const char *function; /* without parameters */
    bool shared_path;     /* the other result has calls in this file too */
    bool shared_function; /* and in this function, in whichever file */
    uint64_t position;    /* its line, or its offset */
    const char *text;     /* its source line, where that can tell anything */
    const char *awaited;  /* what it waited for most; for idle time, what its line called */
    bool shared_awaited;  /* a call of the other result waited most for that too */
    const char *range;
    uint64_t launch_distance; /* in lines, from the launch of that; 0 if unknown */
    uint64_t bytes_per_copy;
    uint32_t directions; /* a bit for each way that it copies */
    /* Of earlier idle time: its position, had it moved as the call above it or below it did. */
    uint64_t moved_positions[2];
    struct sb_place *partner;
};

struct sb_side {
    const struct sb_result *result;
    struct sb_entries entries;
    struct sb_idle_entries idle;
    SB_LIST(struct sb_place) places; /* one for each entry but background polling, largest first */
};

struct sb_sides {
    struct sb_side before;
    struct sb_side after;
    struct sb_string_pool strings;
};

/* No place has a partner yet. The results must outlive the sides. */
struct sb_sides sb_describe_places(const struct sb_result *before, const struct sb_result *after);

/* Likewise for the idle time of two results whose stalls have been paired. */
struct sb_sides sb_describe_idle_places(const struct sb_sides *stalls);
void sb_sides_free(struct sb_sides *sides);

/* A small number for each pair of host, device and managed; 0 if an end is unknown. */
unsigned sb_direction_of(const struct sb_copies *copies);

/* The awaited cause with most time, or NULL. */
const struct sb_cause *sb_main_awaited(const struct sb_entry *entry);

/* The part of its life that the result covers, less start-up. */
uint64_t sb_run_ns(const struct sb_process *process);
