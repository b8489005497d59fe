/* The packed partials of some of a job's processes. A worker sends such a set to its parent, a host
 * sends one to `gather`, and a long job saves one for each process. */
#pragma once

#include "result/result.h"
#include "support/error.h"
#include "support/index.h"

struct sb_packed_partial {
    const char *name; /* HOST-PID-RANDOM, as its files are named */
    /* Of the process's record, where that could be read; `rank` is -1 otherwise. */
    const char *host;
    uint32_t pid;
    int32_t rank;
    uint32_t world_size;
    uint64_t start_ns;
    uint64_t start_unix_ns;
    uint64_t launchers_id;
    uint64_t wall_ns;   /* how far it was read */
    uint64_t behind_ns; /* how much more is on record, if it comes from saved totals */
    bool ended;
    bool cut_off;
    int32_t status;      /* a negative errno if it could not be read; then nothing is packed */
    const char *problem; /* the message for that */
    sb_bytes packed;
};

typedef SB_LIST(const char *) sb_texts;

/* All zeros is empty. Strings are interned in `strings`. */
struct sb_partials {
    SB_LIST(struct sb_packed_partial) processes;
    sb_texts symbols; /* each as sb_symbols_export gives it */
    SB_LIST(struct sb_note) notes;
    sb_texts unread; /* the names of processes that were seen, and left to their own hosts */
    struct sb_string_pool strings;
    struct sb_index by_name;
    struct sb_index known_symbols;
    struct sb_index known_unread;
};

/* Takes over the packed bytes. Of two with one name, the one that reaches further stays. */
void sb_partials_add(struct sb_partials *partials, struct sb_packed_partial partial);

/* NULL if there is none. The address holds until another is added. */
struct sb_packed_partial *sb_partials_find(struct sb_partials *partials, const char *name);

void sb_partials_add_symbols(struct sb_partials *partials, const char *exported);
void sb_partials_add_unread(struct sb_partials *partials, const char *name);
void sb_partials_add_warning(struct sb_partials *partials, const char *id, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* By rank, as a result lists its processes. */
void sb_partials_sort(struct sb_partials *partials);

/* Appends the set's bytes, with a checksum. */
void sb_partials_save(const struct sb_partials *partials, sb_bytes *out);

/* Adds a saved set to this one. Returns false, with nothing added, if it is damaged. */
bool sb_partials_load(struct sb_partials *partials, const uint8_t *bytes, size_t count);

void sb_partials_free(struct sb_partials *partials);
