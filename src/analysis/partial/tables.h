/* The tables that more than one file of this folder needs. */
#pragma once

#include "analysis/partial/fields.h"

extern const struct sb_field sb_result_fields[];
extern const struct sb_field sb_job_state_fields[];

extern const struct sb_field sb_stall_fields[];
extern const struct sb_field sb_stall_tally_fields[];
extern const struct sb_field sb_cause_fields[];
extern const struct sb_field sb_cause_key_fields[];
extern const struct sb_field sb_extra_cause_fields[];
extern const struct sb_field sb_geometry_fields[];
extern const struct sb_field sb_quantiles_fields[];
extern const struct sb_field sb_idle_line_fields[];
extern const struct sb_field sb_inner_line_fields[];
extern const struct sb_field sb_note_fields[];
extern const struct sb_field sb_steps_fields[];
extern const struct sb_field sb_rank_account_fields[];
