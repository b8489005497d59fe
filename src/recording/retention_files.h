/* The files through which the process that keeps a recording under its limit is found, and asked
 * for fresh totals. They work across hosts that share a folder. It uses libc alone. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define SB_RETENTION_VARIABLE "STALLBLAME_RETENTION"
#define SB_TOTALS_SUFFIX ".totals"

/* How long anyone waits for totals, and how often they look. */
#define SB_TOTALS_WITHIN_MS 10000
#define SB_TOTALS_RETRY_MS 10

/* A claim is a locked file. It is named after a process's prefix, or, where `run` sees to all of a
 * host's processes, after what this writes. */
void sb_host_claim_name(const char *folder, char name[PATH_MAX]);

/* Returns the descriptor that holds the claim, or -1 if it is another's or cannot be made. */
int sb_claim_take(const char *name);
void sb_claim_drop(const char *name, int descriptor);
bool sb_claim_is_held(const char *name);

/* The holder renews a claim while it works through a backlog. The stamp then changes. */
void sb_claim_renew(int descriptor);
uint64_t sb_claim_stamp(const char *name);

/* Returns false if nobody is there to answer. Those who ask at the same time share the answer. */
bool sb_totals_ask(const char *prefix);
bool sb_totals_are_awaited(const char *prefix);

/* For the claim's holder: returns whether anyone asks. It then saves the totals, and answers. */
bool sb_totals_take_request(const char *prefix);
void sb_totals_answer(const char *prefix);
