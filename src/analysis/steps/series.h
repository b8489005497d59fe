/* Step times in order, in a bounded number of points. */
#pragma once

#include "result/steps.h"

/* Adds steps that follow the last. Once there are `limit` points, neighbours are joined. */
void sb_series_add(sb_step_series *series, struct sb_step_point point, size_t limit);

/* A copy with at most `limit` points. */
sb_step_series sb_series_reduced(const sb_step_series *series, size_t limit);
