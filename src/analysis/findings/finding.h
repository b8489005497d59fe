#pragma once

#include "analysis/result.h"

/* Merges the findings that several processes share, and puts the largest saving first. */
void sb_rank_findings(struct sb_result *result);
