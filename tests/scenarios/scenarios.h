/* Every scenario, by the name that selects it. */
#pragma once

#define SCENARIOS(X)                                                                               \
    X(demo)                                                                                        \
    /* streams.c */                                                                                \
    X(kernels_in_a_row)                                                                            \
    X(overlap)                                                                                     \
    X(event_chain)                                                                                 \
    X(legacy_stream)                                                                               \
    X(other_thread)                                                                                \
    X(millisecond_kernels)                                                                         \
    X(microsecond_kernels)                                                                         \
    /* per_thread.c */                                                                             \
    X(per_thread_stream)                                                                           \
    /* device_wide.c */                                                                            \
    X(frees)                                                                                       \
    X(module_load)                                                                                 \
    X(first_launch)                                                                                \
    X(device_reset)                                                                                \
    X(two_contexts)                                                                                \
    X(green_context)                                                                               \
    X(two_devices)                                                                                 \
    /* launches.c */                                                                               \
    X(full_queue)                                                                                  \
    X(launch_forms)                                                                                \
    X(launch_blocking)                                                                             \
    X(host_functions)                                                                              \
    X(filled_device)                                                                               \
    X(ranges_and_idle)                                                                             \
    X(overlapping_ranges)                                                                          \
    /* graphs.c */                                                                                 \
    X(captured_graph)                                                                              \
    X(built_graph)                                                                                 \
    /* queries.c */                                                                                \
    X(busy_polling)                                                                                \
    X(sleepy_polling)                                                                              \
    X(polling_two_streams)                                                                         \
    X(polling_many_streams)                                                                        \
    X(polling_with_looks)                                                                          \
    X(queries_without_waiting)                                                                     \
    /* copies.c */                                                                                 \
    X(pageable_copies)                                                                             \
    X(earlier_copies)                                                                              \
    X(prefetch)                                                                                    \
    X(held_up_copy)                                                                                \
    X(mapped_file)                                                                                 \
    /* external.c */                                                                               \
    X(wait_value)                                                                                  \
    X(other_process)

#define DECLARE_SCENARIO(name) void scenario_##name(void);
SCENARIOS(DECLARE_SCENARIO)
