/* A struct as bytes, by its table. An object is its fields that are not zero, each behind a key,
 * and then a zero. A key gives the field's name and form, so a reader skips what it does not know.
 * Numbers take seven bits a byte. A string or a site is spelt out once, and then has a number. */
#pragma once

#include "analysis/partial/fields.h"
#include "support/string_pool.h"

enum sb_encoded_form {
    SB_ENCODED_NUMBER = 1,
    SB_ENCODED_TEXT,
    SB_ENCODED_SITE,
    SB_ENCODED_BYTES,
    SB_ENCODED_OBJECT,
    SB_ENCODED_OBJECTS, /* a count comes first */
    SB_ENCODED_NUMBERS,
};

enum sb_encoded_form sb_form_of(const struct sb_field *field);

void sb_encode(const struct sb_field *table, const void *owner, sb_bytes *out);

/* Where what is decoded goes. */
struct sb_decoding {
    struct sb_string_pool *strings;
    struct sb_symbols *symbols; /* NULL where no site is expected */
    size_t process;
};

/* Fills in `owner`, which starts as zeros, from untrusted bytes. Returns false if they are damaged.
 * Its lists are to be freed either way. */
bool sb_decode(const struct sb_field *table, void *owner, const uint8_t *bytes, size_t count,
               struct sb_decoding into);
