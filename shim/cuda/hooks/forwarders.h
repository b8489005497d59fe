/* Stands in for a function whose parameters we do not know: tells of each call, then jumps on. */
#pragma once

#define SB_FORWARDER_COUNT 512
#define SB_FORWARDER_BYTES 16 /* of each one's code, in trampolines.S */

#ifndef __ASSEMBLER__

typedef void sb_forwarder_listener(const char *name);

/* Returns the forwarder for this function, which may be a new one, or NULL if all are in use. */
void *sb_forwarder_make(const char *name, void *target, sb_forwarder_listener *listener);

/* These two return NULL if there is no such forwarder. */
void *sb_forwarder_find(const char *name, const void *target);
void *sb_forwarder_target(const void *forwarder);

#endif
