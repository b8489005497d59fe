#include "result/terms.h"

#define NOTICEABLE_ESTIMATE_FRACTION 0.05

static const struct {
    const char *name;
    const char *side;
} memory_kinds[SB_MEMORY_KIND_COUNT] = {
    [SB_MEMORY_PAGEABLE] = {"pageable", "host"},  [SB_MEMORY_PINNED] = {"pinned", "host"},
    [SB_MEMORY_DEVICE] = {"device", "device"},    [SB_MEMORY_ARRAY] = {"array", "device"},
    [SB_MEMORY_MANAGED] = {"managed", "managed"},
};

const char *sb_memory_kind_name(enum sb_memory_kind kind)
{
    return memory_kinds[kind].name;
}

const char *sb_memory_side_name(enum sb_memory_kind kind)
{
    return memory_kinds[kind].side;
}

double sb_bytes_per_second(const struct sb_copies *copies)
{
    return copies->own_ns ? (double)copies->bytes * 1e9 / (double)copies->own_ns : 0;
}

bool sb_is_estimated(uint64_t estimated_ns, uint64_t ns)
{
    return (double)estimated_ns > NOTICEABLE_ESTIMATE_FRACTION * (double)ns;
}
