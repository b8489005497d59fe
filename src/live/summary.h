/* The totals of a whole run, saved as a JSON report once its oldest detail is to be dropped. */
#pragma once

#include "recording/folder.h"
#include "result/result.h"

/* Has the summary brought up to date if the run is still going, and notes what it leaves out if
 * that cannot be done. Returns 0; -ENOENT if there is none; or another negative errno. */
int sb_summary_load(const char *folder, const struct sb_folder *listing, struct sb_result **out,
                    struct sb_error *error);

/* For the process that keeps the summary. The descriptor, or -1, stands for its offer to bring the
 * summary up to date on request. */
int sb_summary_offer(const char *folder);
void sb_summary_withdraw(const char *folder, int offer_fd);

/* A descriptor to answer once a new summary is saved, or -1 if nobody asks. */
int sb_summary_take_request(const char *folder);
void sb_summary_answer(int request_fd);
