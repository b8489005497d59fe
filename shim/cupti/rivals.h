/* Notices another profiler's first use of CUPTI, by export or by dlsym, so that ours can give way
 * before it would make that one fail. */
#pragma once

void sb_cupti_notice_lookup(const char *symbol);
