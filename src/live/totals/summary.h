/* The report on a whole run, which stands in for processes that lost detail and have no totals. */
#pragma once

#include "recording/folder.h"
#include "result/result.h"

/* Notes what it leaves out. Returns 0; -ENOENT if there is none; or another negative errno. */
int sb_summary_load(const char *folder, const struct sb_folder *listing, struct sb_result **out,
                    struct sb_error *error);
