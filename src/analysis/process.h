/* The one streaming pass over a process's records. It can pause. */
#pragma once

#include "analysis/partial/job_state.h"
#include "recording/reader/reader.h"

struct sb_pass;

/* Fills in the empty `partial`. `from_ns` is where the options from_ns and last_ns begin, on
 * the recording's clock. The reader must outlive the pass. */
struct sb_pass *sb_pass_begin(const struct sb_reader *reader,
                              const struct sb_analysis_options *options, uint64_t from_ns,
                              struct sb_job_state *partial);

/* Takes records until the reader pauses or ends. Returns 0 or a negative errno. */
int sb_pass_read(struct sb_pass *pass, struct sb_reader *reader, struct sb_error *error);

/* Adds the calls that remain to the totals, and frees the pass. */
void sb_pass_end(struct sb_pass *pass, const struct sb_reader *reader);

/* A process's name and start, as the result lists them. */
struct sb_process sb_identify_process(const struct sb_definitions *definitions,
                                      struct sb_result *result);
