/* The summary on disk: a JSON report that names the recording which it is of. A large one is
 * compressed into a file beside that process's segments, and summary.json then only points there.
 */
#pragma once

#include "recording/folder.h"
#include "result/result.h"

struct sb_summary_draft {
    const char *prefix;
    sb_bytes json;
    sb_bytes packed; /* empty if the JSON has it all */
};

/* `prefix` is that of any one process in the folder, and the same each time. Returns 0, or -EFBIG
 * if the summary could not be read back. *out is to be freed either way. */
int sb_summary_draft(const struct sb_result *result, const char *prefix, uint64_t most_plain_bytes,
                     struct sb_summary_draft *out);
uint64_t sb_summary_draft_disk_bytes(const struct sb_summary_draft *draft);
void sb_summary_draft_free(struct sb_summary_draft *draft);

/* Returns 0, or a negative errno with the last summary as it was. */
int sb_summary_write(const struct sb_summary_draft *draft, const char *folder);

/* Returns 0; -ENOENT if the listed processes have none; or another negative errno. */
int sb_summary_read(const char *folder, const struct sb_folder *listing, struct sb_result **out,
                    struct sb_error *error);

/* What the summary that was written with this prefix takes. */
uint64_t sb_summary_disk_bytes(const char *folder, const char *prefix);
