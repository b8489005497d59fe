/* The GPU's idle time as the formats show it. One loop over a loader may spend its time in many
 * lines of a dataset; its user sees one activity, so they are one entry. */
#pragma once

#include "result/result.h"

/* One cause of one line. */
struct sb_idle_row {
    const struct sb_idle_line *line;
    const struct sb_idle_cause *cause;
};

struct sb_idle_entry {
    const struct sb_idle_line *largest; /* speaks for the activity, `after` and the stack */
    const struct sb_site *site;         /* where the activity began */
    uint64_t ns;
    uint64_t steady_ns;
    uint64_t gaps; /* of the line with most, since one gap may pass through several */
    uint64_t by_kind_ns[SB_HOST_KIND_COUNT];
    SB_LIST(struct sb_idle_row) rows; /* largest first */
};

struct sb_idle_entries {
    SB_LIST(struct sb_idle_entry) list; /* largest first */
};

struct sb_idle_entries sb_make_idle_entries(const struct sb_result *result);
void sb_idle_entries_free(struct sb_idle_entries *entries);

enum sb_host_kind sb_main_host_kind(const struct sb_idle_entry *entry);

/* Those right under its site, ranked. The caller frees the items. */
sb_inner_lines sb_idle_inner_lines(const struct sb_idle_entry *entry);

/* Summed over the processes. Returns false unless there are some, and each has one. */
bool sb_sum_accounts(const struct sb_result *result, struct sb_account *sum);
