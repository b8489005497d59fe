/* Who reports at exit. A process leaves that to its oldest ancestor that has the shim and the same
 * folder, so that a script of many programs gets one report. It says so by a file in the folder,
 * which the ancestor removes as it exits. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* As the shim loads. Returns whether this process can be appointed. */
bool sb_reporter_prepare(void);

/* After a fork. */
void sb_reporter_take_new_pid(void);

/* As the recording begins. */
void sb_reporter_appoint(const char *folder);

/* Whether the ancestor is still to report. Ask only once the recording has its end. */
bool sb_reporter_is_another(void);

/* Whether a descendant has left the report to this process. */
bool sb_reporter_is_appointed(void);

/* The same, once: returns the folder and the last such descendant, or NULL. A signal handler or a
 * vfork's child may ask. */
const char *sb_reporter_claim_report(pid_t *descendant);
