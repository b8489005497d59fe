/* Splits a process's time into steps, by one choice of what marks them. */
#pragma once

#include "analysis/steps/detection/choice.h"
#include "analysis/steps/step_totals.h"

struct sb_splitter {
    struct sb_step_choice choice;
    struct sb_step_totals totals;
    uint64_t last_ns; /* the length of the latest step that another followed */

    /* The step that is under way. */
    bool is_open;
    bool is_counted;
    uint64_t began_ns;
    uint64_t worked_until_ns; /* by the calls that every step has */
    uint64_t closer_count;    /* of the marker that set that time */
    struct sb_breakdown open;
    struct sb_breakdown after_work; /* it is the step's only if another step follows */

    uint64_t top_of_loop_ns[2]; /* before the last two steps' first calls */
};

/* Takes in the steps that came before the log, with only their times. The log must be settled. */
struct sb_splitter *sb_splitter_begin(const struct sb_step_choice *choice,
                                      const struct sb_markers *markers,
                                      const struct sb_time_log *log);

/* Goes through a log that has been settled. */
void sb_splitter_read(struct sb_splitter *splitter, const struct sb_markers *markers,
                      const struct sb_time_log *log);

/* For a loop that is over. Its last step ends with its work, as no other begins. */
void sb_splitter_end_last_step(struct sb_splitter *splitter, const struct sb_time_log *log);
void sb_splitter_free(struct sb_splitter *splitter);
