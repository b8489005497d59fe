/* A checkpoint stands for a process's oldest segments: it holds what the later ones need in order
 * to be read without them. */
#pragma once

#include "recording/folder.h"

/* Makes the checkpoint for all of `files`' segments, after which the recording must go on. Returns
 * 0 or a negative errno; the caller frees *out either way. */
int sb_checkpoint_make(const struct sb_process_files *files, sb_bytes *out, struct sb_error *error);

/* Drops the segments below `first_kept`, which must all be packed, and leaves a checkpoint in their
 * place. The recording is readable at every moment. Returns 0, or a negative errno with nothing
 * dropped. */
int sb_drop_segments(const char *prefix, uint32_t first_kept, struct sb_error *error);
