/* Tells the seccomp filters that the program was started under from those that it added. The first
 * have let a process be started. Any other may kill the program for starting one. */
#pragma once

#include <stdbool.h>

/* Before the program's own code has run. It makes only system calls that the loader has made. */
void sb_seccomp_note_load(void);

/* For the calling thread. True too if it has a filter, and /proc does not say since when. */
bool sb_has_added_filter(void);
