/* Every source of facts. A new one is a folder that defines its sb_collector, and a row here. */
#include "core/collector.h"

#include <stddef.h>

#define COLLECTORS(ROW)                                                                            \
    ROW(sb_stacks_collector)                                                                       \
    ROW(sb_calls_collector)                                                                        \
    ROW(sb_unknown_calls_collector)                                                                \
    ROW(sb_marks_collector)                                                                        \
    ROW(sb_cupti_collector)                                                                        \
    ROW(sb_nvtx_collector)                                                                         \
    ROW(sb_autograd_collector)                                                                     \
    ROW(sb_nccl_collector)                                                                         \
    ROW(sb_python_collector)                                                                       \
    ROW(sb_sampler_collector)

#define DECLARATION(name) extern const struct sb_collector name;
#define ADDRESS(name) &(name),

COLLECTORS(DECLARATION)

const struct sb_collector *const sb_collectors[] = {COLLECTORS(ADDRESS) NULL};
