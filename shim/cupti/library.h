/* Finds and loads CUPTI. */
#pragma once

#include "cupti/interface.h"

struct sb_cupti {
#define SB_CUPTI_FIELD(field, symbol, ...) int (*field)(__VA_ARGS__);
    SB_CUPTI_CALLS(SB_CUPTI_FIELD)
};

extern struct sb_cupti sb_cupti;

/* Fills in sb_cupti and *version. Returns NULL, or why it could not. It is never unloaded. */
const char *sb_cupti_load(uint32_t *version);
