/* What was unfinished when a process's recording ended: its threads' calls and the GPU's work. */
#pragma once

#include "analysis/pass.h"
#include "recording/reader.h"

/* Sees each record before any other stage does. */
void sb_watch_for_exit(struct sb_pass *pass, const union sb_record *record);

/* Call once, after the last call has been blamed and before the open ones are released. */
void sb_list_unfinished(struct sb_pass *pass);

/* For a caller who knows that a process lived until alive_ns, on its host's clock. Its recording
 * has no heartbeat before its first GPU work, or while it is stopped. */
void sb_extend_waits(struct sb_result *result, size_t process, uint64_t alive_ns);
