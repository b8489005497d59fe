/* Says what each finding saves in one step. */
#pragma once

#include "result/result.h"

/* For the finished result, whose findings are ranked. */
void sb_set_savings_per_step(struct sb_result *result);
