/* What was read from binaries, as JSON. */
#pragma once

#include "symbols/store.h"

#include <jansson.h>

/* Returns a new reference, or NULL if nothing new was learnt. */
json_t *sb_modules_to_json(const struct sb_symbols *symbols);

/* The list is untrusted, and may be NULL. */
void sb_modules_from_json(struct sb_symbols *symbols, const json_t *modules);
