/* The one streaming pass over a process's records. */
#pragma once

#include "analysis/job.h"
#include "analysis/totals.h"
#include "recording/reader.h"

/* Adds the process to the result and its calls to the totals. `end_ns` is when its recording ends,
 * and is needed only for the option last_ns. Returns 0 or a negative errno. */
int sb_analyse_process(struct sb_reader *reader, const struct sb_analysis_options *options,
                       uint64_t end_ns, struct sb_totals *totals, struct sb_job *job,
                       struct sb_error *error);

/* The time of a record; 0 if it has none. */
uint64_t sb_record_time(const union sb_record *record);
