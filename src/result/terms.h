/* Words and judgements that every format must give alike. */
#pragma once

#include "result/result.h"

/* "pageable", "pinned", "device", "array" or "managed"; NULL if unknown. */
const char *sb_memory_kind_name(enum sb_memory_kind kind);

/* "host", "device" or "managed"; NULL if unknown. */
const char *sb_memory_side_name(enum sb_memory_kind kind);

/* Of the transfers themselves; 0 if their time was not seen. */
double sb_bytes_per_second(const struct sb_copies *copies);

/* Whether enough of the cause's time was shared out, not seen, for a reader to be told. */
bool sb_is_estimated(uint64_t estimated_ns, uint64_t ns);
