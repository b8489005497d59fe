/* Tells apart the jobs that were recorded into one folder. */
#pragma once

#include "recording/folder.h"

#include <sys/types.h>

#define SB_LAST_JOB 0U
#define SB_ALL_JOBS UINT32_MAX

struct sb_job_choice {
    uint32_t number; /* from 1, in the order of their starts */
    uint32_t count;
    uint64_t id; /* stays the same as processes join the job */
};

/* Leaves the processes of one job in the listing; none if there is no such job. */
struct sb_job_choice sb_keep_job(struct sb_folder *listing, uint32_t number);

/* Leaves the job of this host's latest process with that pid in the listing, or else the last. */
struct sb_job_choice sb_keep_job_of(struct sb_folder *listing, pid_t pid);
