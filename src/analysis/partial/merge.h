/* A partial as bytes, and those bytes added to a job. Every process of a job goes this one way,
 * wherever it was read, so the answer does not depend on how the work was shared out. */
#pragma once

#include "analysis/partial/job_state.h"
#include "analysis/partial/merge_fields.h"

/* Appends the compressed partial. Returns false if it is too large to be read back. */
bool sb_pack_partial(const struct sb_job_state *partial, sb_bytes *out);

/* Adds the job's next process. Returns false, with no process added, if the bytes are damaged. */
bool sb_merge_partial(struct sb_merge_index *index, struct sb_job_state *job,
                      const sb_bytes *packed);
