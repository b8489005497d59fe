/* What rules ask about a call: its costs, and whether it is evidence. */
#pragma once

#include "analysis/findings/rule.h"

/* The call's own work and transfer, as they would be without us. */
uint64_t sb_own_ns(const struct sb_rule_call *call);

/* When our hook gave the thread back to the program. */
uint64_t sb_resumed_ns(const struct sb_rule_call *call);

/* The program's own time from then until this, its next call. */
uint64_t sb_gap_ns(uint64_t resumed_ns, const struct sb_rule_call *call);

/* Whether it succeeded, was not captured into a graph, and passes the report's filters. */
bool sb_call_counts(const struct sb_rule_call *call);
