/* Makes findings, and merges and ranks them. */
#pragma once

#include "result/result.h"

/* Adds a finding to be filled in, at an address that holds until the next is added. Those that
 * agree in rule, site, call, via and subject are merged at the end, and the one that weighs most
 * stands for them all: ranks run side by side, so their savings do not add up. */
struct sb_finding *sb_add_finding(struct sb_result *result, const char *rule, size_t process);

/* `name` is a literal that ends in its unit. */
void sb_add_figure(struct sb_finding *finding, const char *name, uint64_t value);

/* Give `ns` three times for a saving that has no range. */
void sb_set_saving(struct sb_finding *finding, uint64_t ns, uint64_t low_ns, uint64_t high_ns);

/* Merges the processes' findings, and puts them in order. */
void sb_rank_findings(struct sb_result *result);

/* Among one process's findings, which are those from `first` on, drops each that another's fix
 * makes pointless or untrue. */
void sb_drop_superseded_findings(struct sb_result *result, size_t first);
