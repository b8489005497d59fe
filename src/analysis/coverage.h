/* Says what the size limit kept out of a report. */
#pragma once

#include "analysis/result.h"

void sb_note_coverage(struct sb_result *result);
