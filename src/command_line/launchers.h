/* Knows the programs that start a job's processes. NULL ends each list of words. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* mpirun, srun and their like, whose processes need not descend from them. */
bool sb_is_cluster_launcher(const char *word);

/* torchrun and its like, whose processes are their children. */
bool sb_is_local_launcher(char *const *words);

/* A process that a framework started for its own ends, whose arguments start nothing again. */
bool sb_is_worker(char *const *words);

/* Where the program stands behind words[0], a cluster launcher, and its options; or 0. */
size_t sb_launched_index(char *const *words);
