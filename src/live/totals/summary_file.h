/* summary.json, which `run` leaves where it dropped detail: a JSON report that names the recording
 * which it is of. A large one is compressed into a file beside that process's segments, and
 * summary.json then only points there. */
#pragma once

#include "recording/folder.h"
#include "result/result.h"

/* `prefix` is that of any one process in the folder. A summary is saved only if it takes at most
 * `room_bytes` and could be read back. */
void sb_summary_save(const struct sb_result *result, const char *folder, const char *prefix,
                     uint64_t room_bytes);

/* Returns 0; -ENOENT if the listed processes have none; or another negative errno. */
int sb_summary_read(const char *folder, const struct sb_folder *listing, struct sb_result **out,
                    struct sb_error *error);
