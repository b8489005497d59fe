/* Runs the toolkit's lister of device code, within limits of time and size. */
#pragma once

/* Runs cuobjdump, from PATH or the toolkit, with these options (ended by NULL) on an open file.
 * Returns what it printed, which the caller frees; or NULL if it is not installed, took too long or
 * printed too much. */
char *sb_run_cuobjdump(const char *const *options, int file);
