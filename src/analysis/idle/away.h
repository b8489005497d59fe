/* Says where the threads that feed the GPU were, when a recording ends with none of them in CUDA.
 */
#pragma once

#include "analysis/idle/samples.h"
#include "analysis/idle/survey.h"

/* For a process that has not exited, once the survey has reached its end. */
void sb_list_away(struct sb_survey *survey, struct sb_samples *samples);
