/* Has `stallblame retain` keep a long recording under its limit, where no `run` does. */
#pragma once

/* As the recording begins. */
void sb_retention_prepare(const char *folder, const char *prefix);

/* Once the recording has its end. A launcher may kill all that is left when its ranks have exited,
 * so this waits for the last totals. */
void sb_retention_await_totals(void);
