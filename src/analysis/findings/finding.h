#pragma once

#include "result/result.h"

/* Merges the findings that several processes share, and puts the largest saving first. */
void sb_rank_findings(struct sb_result *result);

/* Among one process's findings, which are those from `first` on, drops each that another's fix
 * makes pointless or untrue. */
void sb_drop_superseded_findings(struct sb_result *result, size_t first);
