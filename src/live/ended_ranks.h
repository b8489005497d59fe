/* A view of a running job reads only the processes that still run. A rank that is missing from a
 * collective may be one of the others. */
#pragma once

#include "result/result.h"

/* Marks each absent rank as dead that has ended in the folder's last job. */
void sb_mark_ended_ranks(const char *folder, struct sb_result *result);
