/* Finds the secrets that need no name to be known: by an issuer's prefix, by their place in a URL,
 * or by looking random. */
#pragma once

#include <stdbool.h>

/* Sets hidden[i] for each byte of a secret. `is_hash` says that an option's name has announced the
 * whole text as a hash or a UUID. */
void sb_mark_secret_shapes(const char *text, bool is_hash, bool *hidden);
