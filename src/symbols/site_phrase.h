/* Words a site alike for the report and for the findings. */
#pragma once

#include "symbols/symbols.h"

/* "at nbody.cu:58", or as much of that as is known: "in step()", "at app+0x1a2b". The site may be
 * NULL. The caller frees it. */
char *sb_site_phrase(const struct sb_site *site);
