/* The part of CUPTI's interface that the shim uses, which versions 12 and 13 have in common. Its
 * headers are not in every toolkit, and its records grow by release, so only their unchanging first
 * fields are declared. A test holds these against the real headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    SB_CUPTI_SUCCESS = 0,
    SB_CUPTI_MULTIPLE_SUBSCRIBERS = 39,
    SB_CUPTI_DOMAIN_DRIVER = 1,
    SB_CUPTI_API_ENTER = 0,
    SB_CUPTI_FLUSH_FORCED = 1,
    SB_CUPTI_SCOPE_ALL_DEVICES = 2,
    SB_CUPTI_COUNTER_TO_GPU = 1,
    SB_CUPTI_COUNTER_TO_HOST = 2,
};

enum sb_cupti_kind {
    SB_CUPTI_KIND_COPY = 1,
    SB_CUPTI_KIND_MEMSET = 2,
    SB_CUPTI_KIND_KERNEL = 10, /* CONCURRENT_KERNEL: the plain kind would serialise kernels */
    SB_CUPTI_KIND_PEER_COPY = 22,
    SB_CUPTI_KIND_MANAGED = 25,
};

struct sb_cupti_kernel {
    uint32_t kind;
    uint32_t unused_configuration[3];
    uint64_t start;
    uint64_t end;
    uint64_t unused_completed;
    uint32_t unused_ids[3];
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t unused_static_shared_bytes;
    uint32_t dynamic_shared_bytes;
    uint32_t unused_local_bytes[2];
    uint32_t correlation;
    uint64_t unused_grid_id;
    const char *name;
    uint64_t unused_launch_details[4];
    uint64_t graph_node;
};

/* Copies, memsets and managed-memory counters begin alike. */
struct sb_cupti_transfer {
    uint32_t kind;
    uint32_t counter; /* managed memory only */
    uint64_t bytes;
    uint64_t start;
    uint64_t end;
    uint32_t unused_ids[3];
    uint32_t correlation;
    uint32_t unused_peer_ids[3];
    uint32_t peer_correlation;
    uint64_t graph_node;
    uint64_t peer_graph_node;
};

struct sb_cupti_callback_data {
    uint32_t site;
    const void *unused_pointers[5];
    uint32_t unused_context_id;
    uint64_t *unused_correlation_data;
    uint32_t correlation;
};

struct sb_cupti_counter {
    uint32_t scope;
    uint32_t kind;
    uint32_t device;
    uint32_t enable;
};

typedef void sb_cupti_callback(void *user, unsigned domain, uint32_t id, const void *data);
typedef void sb_cupti_buffer_request(uint8_t **buffer, size_t *bytes, size_t *max_records);
typedef void sb_cupti_buffer_done(void *context, uint32_t stream, uint8_t *buffer, size_t bytes,
                                  size_t valid_bytes);

/* Our name, CUPTI's, and the parameters. All return a CUptiResult. */
#define SB_CUPTI_CALLS(CALL)                                                                       \
    CALL(version, "cuptiGetVersion", uint32_t *)                                                   \
    CALL(result_text, "cuptiGetResultString", int, const char **)                                  \
    CALL(timestamp, "cuptiGetTimestamp", uint64_t *)                                               \
    CALL(subscribe, "cuptiSubscribe", void **, sb_cupti_callback *, void *)                        \
    CALL(unsubscribe, "cuptiUnsubscribe", void *)                                                  \
    CALL(callback_name, "cuptiGetCallbackName", unsigned, uint32_t, const char **)                 \
    CALL(enable_callback, "cuptiEnableCallback", uint32_t, void *, unsigned, uint32_t)             \
    CALL(register_buffers, "cuptiActivityRegisterCallbacks", sb_cupti_buffer_request *,            \
         sb_cupti_buffer_done *)                                                                   \
    CALL(enable, "cuptiActivityEnable", unsigned)                                                  \
    CALL(disable, "cuptiActivityDisable", unsigned)                                                \
    CALL(configure_counters, "cuptiActivityConfigureUnifiedMemoryCounter",                         \
         struct sb_cupti_counter *, uint32_t)                                                      \
    CALL(next_record, "cuptiActivityGetNextRecord", uint8_t *, size_t, void **)                    \
    CALL(dropped_records, "cuptiActivityGetNumDroppedRecords", void *, uint32_t, size_t *)         \
    CALL(flush, "cuptiActivityFlushAll", uint32_t)
