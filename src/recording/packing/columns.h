/* A reversible rearrangement of a segment that compresses far better than its records do. */
#pragma once

#include "recording/packing/column_model.h"
#include "support/memory.h"

struct sb_columns {
    struct sb_columns_header header;
    sb_bytes columns[SB_COLUMN_COUNT];
};

/* Returns false if the segment is not a run of whole records, or would not shrink. *out is to be
 * freed either way. */
bool sb_columns_split(const uint8_t *segment, size_t size, struct sb_columns *out);
void sb_columns_free(struct sb_columns *columns);

bool sb_are_columns(const uint8_t *packed, size_t size);

/* Takes a header followed by its columns, which are untrusted. Returns the size of the segment, or
 * 0 if they are damaged or it would exceed `capacity`. */
size_t sb_columns_join(const uint8_t *packed, size_t size, uint8_t *segment, size_t capacity);
