/* Programs that do what might make the shim harm them. Each exits 0 if it came to no harm. */
#pragma once

#include "../scenarios/stage.h"

#define TRIALS(TRIAL)                                                                              \
    TRIAL(one_stall)                                                                               \
    TRIAL(results)                                                                                 \
    TRIAL(capture)                                                                                 \
    TRIAL(host_releases_stream)                                                                    \
    TRIAL(host_releases_kernel)                                                                    \
    TRIAL(every_own_call)                                                                          \
    TRIAL(reused_handles)                                                                          \
    TRIAL(green_context)                                                                           \
    TRIAL(blocking_sync)                                                                           \
    TRIAL(too_many_pending)                                                                        \
    TRIAL(marks_in_other_pools)                                                                    \
    TRIAL(pinned_meanwhile)                                                                        \
    TRIAL(end_during_hung_query)                                                                   \
    TRIAL(nested_reset)                                                                            \
    TRIAL(rival_profiler)                                                                          \
    TRIAL(steady)                                                                                  \
    TRIAL(signals)                                                                                 \
    TRIAL(reused_descriptors)                                                                      \
    TRIAL(reused_stderr)                                                                           \
    TRIAL(changed_folder)                                                                          \
    TRIAL(cancelled_thread)                                                                        \
    TRIAL(forks)                                                                                   \
    TRIAL(exit_during_calls)                                                                       \
    TRIAL(racing_retains)                                                                          \
    TRIAL(reset_beside_unseen_context)                                                             \
    TRIAL(exit_in_signal_handler)                                                                  \
    TRIAL(leave)                                                                                   \
    TRIAL(own_bus_errors)                                                                          \
    TRIAL(forms_of_signal)                                                                         \
    TRIAL(dismissed)                                                                               \
    TRIAL(calls_during_exec)                                                                       \
    TRIAL(late_destructors)                                                                        \
    TRIAL(no_thread_left)                                                                          \
    TRIAL(legacy_launch_beside_capture)                                                            \
    TRIAL(empty_work_beside_capture)                                                               \
    TRIAL(capture_during_copy)                                                                     \
    TRIAL(second_device)                                                                           \
    TRIAL(quota)                                                                                   \
    TRIAL(churn)                                                                                   \
    TRIAL(stress)

#define DECLARE_TRIAL(name) void trial_##name(void);
TRIALS(DECLARE_TRIAL)

/* The number after the trial's name, or 0. */
extern long trial_size;

CUresult launch(CUfunction kernel, CUstream stream, uint64_t ns);
CUcontext new_context(unsigned flags);
CUfunction load_kernel(CUmodule *module, const char *name);
