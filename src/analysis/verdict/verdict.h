/* Decides the one thing to know about a run. */
#pragma once

#include "result/result.h"

/* Sets the result's verdict from the rest of it. Whoever changes its stalls, findings or waits
 * afterwards calls this again. */
void sb_decide_verdict(struct sb_result *result);
