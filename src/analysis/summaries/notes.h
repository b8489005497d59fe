/* The report's warnings and hints. Each is given once, however many processes have it. */
#pragma once

#include "analysis/input/names.h"

void sb_add_note(struct sb_result *result, enum sb_note_level level, const char *id,
                 const char *format, ...) __attribute__((format(printf, 4, 5)));

/* What the shim noted. */
void sb_note_record(struct sb_input *input, const struct sb_note_record *note);

/* How the process ran, and how its recording ended: `end` is NULL if it has no end record. */
void sb_note_process(struct sb_input *input, const struct sb_end_record *end, bool cut_off);

/* What follows from the finished result. */
void sb_note_result(struct sb_result *result, const struct sb_analysis_options *options);

/* Says so, there and in a note, if the process uses a framework that waits outside CUDA. */
void sb_note_unseen_waits(struct sb_input *input, struct sb_process *process);
