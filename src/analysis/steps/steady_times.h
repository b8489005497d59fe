/* Gives a process's stalls and idle lines the part of their time that lay in its steady steps. */
#pragma once

#include "analysis/steps/breakdown.h"

/* The result must hold that process alone. */
void sb_give_steady_times(const sb_cause_table *causes, const struct sb_breakdown *steady,
                          struct sb_result *result);
