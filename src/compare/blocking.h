/* Which calls make the host wait. A sync that found the GPU idle is still a sync, so this goes by
 * what a call is wherever it can, and not by how long it took. */
#pragma once

#include "compare/places.h"

/* The place's largest blocking stall that its partner lacks, or NULL. */
const struct sb_stall *sb_new_blocking_stall(const struct sb_place *place);
