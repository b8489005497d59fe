/* Holds the shim's own declarations of CUPTI against the toolkit's headers. */
#include "cupti/interface.h"

#include <cupti.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define ASSERT_SAME_FIELD(ours, our_field, theirs, their_field)                                    \
    assert_int_equal(offsetof(struct ours, our_field), offsetof(theirs, their_field))

#define ASSERT_KERNEL(theirs)                                                                      \
    ASSERT_SAME_FIELD(sb_cupti_kernel, start, theirs, start);                                      \
    ASSERT_SAME_FIELD(sb_cupti_kernel, end, theirs, end);                                          \
    ASSERT_SAME_FIELD(sb_cupti_kernel, grid, theirs, gridX);                                       \
    ASSERT_SAME_FIELD(sb_cupti_kernel, block, theirs, blockX);                                     \
    ASSERT_SAME_FIELD(sb_cupti_kernel, dynamic_shared_bytes, theirs, dynamicSharedMemory);         \
    ASSERT_SAME_FIELD(sb_cupti_kernel, correlation, theirs, correlationId);                        \
    ASSERT_SAME_FIELD(sb_cupti_kernel, graph_node, theirs, graphNodeId);                           \
    ASSERT_SAME_FIELD(sb_cupti_kernel, name, theirs, name)

#define ASSERT_TRANSFER(theirs, size, correlation_field)                                           \
    ASSERT_SAME_FIELD(sb_cupti_transfer, bytes, theirs, size);                                     \
    ASSERT_SAME_FIELD(sb_cupti_transfer, start, theirs, start);                                    \
    ASSERT_SAME_FIELD(sb_cupti_transfer, end, theirs, end);                                        \
    ASSERT_SAME_FIELD(sb_cupti_transfer, correlation_field, theirs, correlationId)

static void records_begin_as_declared(void **state)
{
    (void)state;
    ASSERT_KERNEL(CUpti_ActivityKernel9);
    ASSERT_TRANSFER(CUpti_ActivityMemcpy5, bytes, correlation);
#if CUPTI_API_VERSION >= 130000
    ASSERT_KERNEL(CUpti_ActivityKernel10);
    ASSERT_TRANSFER(CUpti_ActivityMemcpy6, bytes, correlation);
#endif
    ASSERT_SAME_FIELD(sb_cupti_transfer, graph_node, CUpti_ActivityMemcpy5, graphNodeId);
    ASSERT_SAME_FIELD(sb_cupti_transfer, graph_node, CUpti_ActivityMemset4, graphNodeId);
    ASSERT_SAME_FIELD(sb_cupti_transfer, peer_graph_node, CUpti_ActivityMemcpyPtoP4, graphNodeId);
    ASSERT_TRANSFER(CUpti_ActivityMemset4, bytes, correlation);
    ASSERT_TRANSFER(CUpti_ActivityMemcpyPtoP4, bytes, peer_correlation);
    ASSERT_SAME_FIELD(sb_cupti_transfer, counter, CUpti_ActivityUnifiedMemoryCounter2, counterKind);
    ASSERT_SAME_FIELD(sb_cupti_transfer, bytes, CUpti_ActivityUnifiedMemoryCounter2, value);
    ASSERT_SAME_FIELD(sb_cupti_transfer, end, CUpti_ActivityUnifiedMemoryCounter2, end);
    ASSERT_SAME_FIELD(sb_cupti_callback_data, site, CUpti_CallbackData, callbackSite);
    ASSERT_SAME_FIELD(sb_cupti_callback_data, correlation, CUpti_CallbackData, correlationId);
    ASSERT_SAME_FIELD(sb_cupti_counter, enable, CUpti_ActivityUnifiedMemoryCounterConfig, enable);
}

static void constants_are_as_declared(void **state)
{
    (void)state;
    assert_int_equal(SB_CUPTI_MULTIPLE_SUBSCRIBERS, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
    assert_int_equal(SB_CUPTI_DOMAIN_DRIVER, CUPTI_CB_DOMAIN_DRIVER_API);
    assert_int_equal(SB_CUPTI_API_ENTER, CUPTI_API_ENTER);
    assert_int_equal(SB_CUPTI_FLUSH_FORCED, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    assert_int_equal(SB_CUPTI_SCOPE_ALL_DEVICES,
                     CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES);
    assert_int_equal(SB_CUPTI_COUNTER_TO_GPU,
                     CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD);
    assert_int_equal(SB_CUPTI_COUNTER_TO_HOST,
                     CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH);
    assert_int_equal(SB_CUPTI_KIND_COPY, CUPTI_ACTIVITY_KIND_MEMCPY);
    assert_int_equal(SB_CUPTI_KIND_MEMSET, CUPTI_ACTIVITY_KIND_MEMSET);
    assert_int_equal(SB_CUPTI_KIND_KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    assert_int_equal(SB_CUPTI_KIND_PEER_COPY, CUPTI_ACTIVITY_KIND_MEMCPY2);
    assert_int_equal(SB_CUPTI_KIND_MANAGED, CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_begin_as_declared),
        cmocka_unit_test(constants_are_as_declared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
