/* Stalls as the text shows them. One library function, such as thrust::copy, may make several CUDA
 * calls; its user wrote one call, so they are one entry. */
#pragma once

#include "result/result.h"

struct sb_entry {
    const struct sb_stall *largest; /* apart from start-up; speaks for the site, via and role */
    SB_LIST(const struct sb_stall *) stalls; /* largest first */
    SB_LIST(struct sb_copies) copies;
    uint64_t count;     /* of its most frequent CUDA call */
    uint64_t ns;        /* without start-up, which has its own line */
    uint64_t shown_ns;  /* with start-up where all is shown */
    uint64_t steady_ns; /* the part of ns in steady steps */
    uint64_t awaited_ns;
    uint64_t by_kind_ns[SB_CAUSE_KIND_COUNT];
};

struct sb_entries {
    SB_LIST(struct sb_entry) list; /* by shown_ns */
    bool is_steady;                /* the verdict speaks of the steady steps */
};

struct sb_entries sb_make_entries(const struct sb_result *result, bool with_startup);
void sb_entries_free(struct sb_entries *entries);

/* The cause as the entry sees it: a wait for a copy that the entry made is its own transfer. */
struct sb_cause_key sb_key_in_entry(const struct sb_entry *entry, const struct sb_cause *cause);

/* The count, bytes and time of all its copies together. */
struct sb_copies sb_entry_copies(const struct sb_entry *entry);

/* Those of all its stalls, ranked. The caller frees the items. */
sb_inner_lines sb_entry_inner_lines(const struct sb_entry *entry);

/* The stall that the verdict is about: the largest but for start-up and background polling, in
 * the steady steps if it speaks of those. NULL if there is none. */
const struct sb_entry *sb_main_entry(const struct sb_entries *entries);
