/* What can be told about the process behind a recording's files, short of reading them through. */
#pragma once

#include "recording/folder.h"

#include <stdbool.h>
#include <sys/types.h>

/* Its pid if it ran on this host; otherwise 0. */
pid_t sb_recorder_local_pid(const struct sb_process_files *files);

/* Whether it ran on this host, and has exited or been killed. */
bool sb_recorder_is_gone(const struct sb_process_files *files);
bool sb_pid_is_gone(pid_t pid);

/* Whether it will record no more: it is gone, or has written its end record. */
bool sb_recorder_has_finished(const struct sb_process_files *files);

/* -1 outside a job, or if that cannot be read. */
int32_t sb_recorder_rank(const struct sb_process_files *files, uint32_t *world_size);

/* Where the segment lies until it is packed. The caller frees it. */
char *sb_unpacked_segment_path(const struct sb_process_files *files, uint32_t sequence);
