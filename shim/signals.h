/* Handlers that stand before the program's own. Its sigaction and signal do not show them, and each
 * signal that is not ours goes where it would have gone. */
#pragma once

/* A store into a segment that was truncated, or that a copy-on-write file system has no room for,
 * raises SIGBUS. That then stops only the recording. */
void sb_catch_bus_errors(void);

/* For Python, whose finalisation may unmap what a daemon thread's call is reading. */
void sb_catch_segmentation_faults(void);

/* A pool of workers ends its idle ones with SIGTERM. While that would kill this process, and if it
 * comes from the family, the recording gets its end first. */
void sb_catch_dismissal(void);
