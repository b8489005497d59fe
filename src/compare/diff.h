/* Works out what changed between two runs, and writes that. */
#pragma once

#include "compare/change.h"
#include "report/report.h"

#include <stdio.h>

/* The results must outlive the diff. */
struct sb_diff sb_compare(const struct sb_result *before, const struct sb_result *after);
void sb_diff_free(struct sb_diff *diff);

/* "grew", "came" and so on. */
const char *sb_change_name(enum sb_change_kind kind);

void sb_diff_text(const struct sb_diff *diff, const struct sb_report_options *options, FILE *out);
void sb_diff_json(const struct sb_diff *diff, const struct sb_report_options *options, FILE *out);
