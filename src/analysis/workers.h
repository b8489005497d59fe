/* Reads processes side by side. The workers are processes too, as libdw is not for threads. */
#pragma once

#include "analysis/reading.h"

#define SB_WORKERS_VARIABLE "STALLBLAME_WORKERS"

typedef SB_LIST(struct sb_process_files) sb_process_list;

/* Called whenever partials may have been added. */
struct sb_arrival_hook {
    void (*take)(void *data); /* may be NULL */
    void *data;
};

/* Adds each process to `partials`, as sb_reading_finish does, and roughly in order. */
void sb_read_processes(sb_process_list processes, const struct sb_analysis_options *options,
                       struct sb_symbols *symbols, struct sb_partials *partials,
                       struct sb_arrival_hook hook);

/* Returns false if the variable is set to something other than a count. */
bool sb_worker_limit(size_t *out);
