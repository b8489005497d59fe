/* Turns the totals into their final form: quantiles, roll-ups, and every list in order. */
#pragma once

#include "analysis/summaries/totals.h"

void sb_rank_result(struct sb_tallies *tallies);
