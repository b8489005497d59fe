/* Merges a loop on cuStreamQuery or cuEventQuery into a few calls on record. A query takes a
 * fraction of a microsecond, so recording each would bury the recording. A piece of the loop ends
 * whenever the thread may have left it; the next says if it had not. */
#pragma once

#include "cuda/hooked_call.h"

/* Before any call in a live loop: returns true if it joins the thread's open piece. Otherwise that
 * piece is ended. `asked_ns` is from before its stack was read, which is no work of the program's.
 */
bool sb_query_loop_absorbs(struct sb_hooked_call *call, uint64_t asked_ns);

/* After a query, or any call in a live loop: returns true if it leaves a piece open, so that its
 * return is not to be written. */
bool sb_query_loop_goes_on(struct sb_hooked_call *call);

/* Ends the calling thread's loop, if it has one, at its last query. */
void sb_query_loop_end(void);
