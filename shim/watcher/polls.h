/* Finds out which marks are done. Only the watcher may. */
#pragma once

#include <stdbool.h>

struct sb_poll_outcome {
    bool completed; /* some mark was newly seen done */
    bool pending;
    bool lags;         /* some mark was already pending at the poll before */
    bool shares_marks; /* some launch has gone without a mark since the poll before */
    bool yields;       /* a context with pending marks wants no spinning */
};

/* Asks about each stream's oldest marks, and records what has finished. A poll that
 * `is_awaited` may be the last, so it marks whatever is unmarked. */
struct sb_poll_outcome sb_marks_poll(bool is_awaited);

/* Whether any stream has, or has just been given, marks to poll. */
bool sb_marks_are_watched(void);
