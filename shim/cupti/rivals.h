/* Notices another profiler's first use of CUPTI, by export or by dlsym, so that ours can give way
 * before it would make that one fail. */
#pragma once

#include <stdbool.h>

void sb_cupti_notice_lookup(const char *symbol);

/* Whether we export this symbol, though no CUPTI that has it is loaded. */
bool sb_cupti_export_leads_nowhere(const char *symbol);
