/* What a process's time went to, and where its markers occurred, since the steps were last cut. */
#pragma once

#include "analysis/blame/blamed.h"
#include "analysis/input/host_stretch.h"
#include "analysis/steps/detection/markers.h"

/* One thing that time goes to. Work and host causes share a step out between them. Stalls are
 * counted beside those, as a call waits while the GPU works. */
struct sb_step_cause {
    struct sb_extra_cause shown; /* its ns is 0 */
    bool is_stall;
    /* The rest tell which idle line or stall it is. */
    const struct sb_site *line;
    const struct sb_site *outer;
    const char *via;
    uint32_t stack;
};

/* Cause 0 is for the time that has no other. */
typedef SB_LIST(struct sb_step_cause) sb_cause_table;

struct sb_time_slice {
    uint64_t from_ns;
    uint64_t to_ns;
    uint32_t cause;
};

typedef SB_LIST(struct sb_time_slice) sb_time_slices;

struct sb_launch_times {
    uint64_t entry_ns;
    uint64_t ready_ns; /* when all that it waits for had ended */
    uint64_t end_ns;
};

struct sb_time_log {
    struct sb_input *input;
    sb_cause_table causes;
    struct sb_index index;
    SB_LIST(const char *) call_names; /* by stack */

    SB_LIST(struct sb_occurrence) occurrences;
    size_t placed; /* how many of those have been moved to the GPU's time */
    SB_LIST(struct sb_launch_times) launches;
    sb_time_slices work;
    sb_time_slices idle;
    sb_time_slices stalls;

    /* From sb_time_log_settle until sb_time_log_forget. */
    uint64_t until_ns;
    size_t due;            /* the occurrences up to that time */
    sb_time_slices slices; /* work and idle time in order, with no overlap */
    uint64_t reached_ns;
};

void sb_time_log_begin(struct sb_time_log *log, struct sb_input *input);

/* A driver call that is being blamed, with what its own time counts as. */
void sb_time_log_take_call(struct sb_time_log *log, const struct sb_call *call,
                           const struct sb_blamed *blamed, const struct sb_cause_key *own);
void sb_time_log_take_stall(struct sb_time_log *log, const struct sb_blamed *blamed);
void sb_time_log_take_idle(struct sb_time_log *log, const struct sb_host_stretch *stretch);

/* Puts the log in order up to a time, by which all calls that returned must have been blamed. */
void sb_time_log_settle(struct sb_time_log *log, uint64_t until_ns);

/* When the GPU got to the place in the program where the host was at a time. That is later if the
 * host ran ahead. */
uint64_t sb_time_log_reached_ns(const struct sb_time_log *log, uint64_t host_ns);

/* Drops what lies before the time that it was settled to. */
void sb_time_log_forget(struct sb_time_log *log);
void sb_time_log_free(struct sb_time_log *log);
