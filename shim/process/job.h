/* Where this process stands in a job, and where its recording goes. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sb_rank {
    int32_t rank; /* -1 outside a job */
    uint32_t world_size;
};

/* From the variables of torchrun, Open MPI, MPICH, Slurm and Lightning. */
struct sb_rank sb_job_rank(void);

/* As sb_process_record describes them. */
uint64_t sb_job_command_id(void);
uint64_t sb_job_launchers_id(void);

/* The folder of a process with this environment, if that alone decides it. */
bool sb_job_fixed_folder(char *const *environment, char path[PATH_MAX]);

/* The folder when STALLBLAME_OUTPUT names none. The ranks of a job, and a program's workers, all
 * arrive at the same name without talking to each other. */
void sb_job_folder_name(char name[NAME_MAX]);
