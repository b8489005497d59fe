/* Links the slices of one collective across its ranks. Processes are read one after another, so the
 * slices are kept until the trace ends. */
#pragma once

#include "report/perfetto/tracks.h"

struct sb_member_slice {
    struct sb_seen_collective collective;
    struct sb_placed placed;
};

typedef SB_LIST(struct sb_member_slice) sb_member_slices;

/* Draws an arrow from each rank's slice to that of the rank that joined last. */
void sb_draw_collective_arrows(struct sb_trace *trace, sb_member_slices *slices);
