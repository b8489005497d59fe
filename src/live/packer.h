/* Packs a recording's segments as this host's processes finish with them. */
#pragma once

#include "recording/folder.h"

#include <sys/types.h>

struct sb_packer {
    pid_t pid; /* not positive if it could not be started */
    int socket;
};

/* A process that packs each segment as it is finished, until it is stopped or we are gone. */
struct sb_packer sb_packer_start(const char *path);

/* The same for one process, whose new segments it looks for after each pause. */
struct sb_packer sb_packer_start_for(const struct sb_process_files *files, uint64_t pause_ns);
void sb_packer_stop(struct sb_packer packer);

/* Those that are finished by now, and the last segments of the processes that are gone. */
void sb_pack_remaining_segments(const char *path);
