/* Starts a command that the program cannot tell is there. Its wait() and its SIGCHLD know nothing
 * of it, and it has none of the program's descriptors, nor its terminal. */
#pragma once

/* Returns once the command has been started, or could not be. One thread at a time may call it. */
void sb_start_detached(char *const *words, char *const *environment);
