/* Stands in for a function whose parameters we do not know: tells of each call, then jumps on. */
#pragma once

#define SB_RELAY_COUNT 512
#define SB_RELAY_BYTES 16 /* of each one's code, in trampolines.S */

#ifndef __ASSEMBLER__

typedef void sb_relay_listener(const char *name);

/* Returns the relay for this function, which may be a new one, or NULL if all are in use. */
void *sb_relay_make(const char *name, void *target, sb_relay_listener *listener);

/* These two return NULL if there is no such relay. */
void *sb_relay_find(const char *name, const void *target);
void *sb_relay_target(const void *relay);

#endif
