executable('test_short_name', 'test_short_name.c', dependencies: [cmocka, symbols])
# It reads its own debug lines, so it needs them in every build type.
executable('test_symbols', 'test_symbols.c', c_args: '-g', dependencies: [cmocka, symbols])

executable('test_report_text', 'test_report_text.c', dependencies: [cmocka, report])
executable('test_secrets', 'test_secrets.c', dependencies: [cmocka, support])
executable('test_utf8', 'test_utf8.c', dependencies: [cmocka, support])
executable('test_columns', 'test_columns.c', dependencies: [cmocka, recording])

if cc.has_header('cupti.h', dependencies: cuda_headers)
  executable(
    'test_cupti_interface',
    'test_cupti_interface.c',
    include_directories: shim_root,
    dependencies: [cmocka, cuda_headers],
  )
endif

foreach name, sources : {
  'call_clock': files('../../shim/core/call_clock.c'),
  'handle_map': files('../../shim/core/handle_map.c'),
  'module_list': files('../../shim/loader/module_list.c'),
  'own_walk': files(
    '../../shim/core/safe_read.c',
    '../../shim/loader/module_list.c',
    '../../shim/stacks/frame_rules.c',
    '../../shim/stacks/own_walk.c',
  ),
  'sample_intervals': files('../../shim/sampler/intervals.c'),
  'short_launches': files('../../shim/watcher/short_launches.c', '../../src/support/typed.c'),
  'poll_policy': files('../../shim/watcher/poll_policy.c'),
  'stack_cache': files('../../shim/core/digest.c', '../../shim/stacks/stack_cache.c'),
  'writer': writer_sources,
}
  executable(
    'test_' + name,
    files('test_' + name + '.c') + sources,
    include_directories: [source_root, shim_root],
    dependencies: [cmocka, cuda_headers, threads],
  )
endforeach

# The simulation has its own version of each function in the first list. It has none for the other
# ways to wait, so a watcher that used one would not link.
simulated = ['clock_gettime', 'nanosleep', 'usleep', 'syscall', 'prctl', 'sched_getaffinity']
simulated += ['pthread_create', 'pthread_detach']
forbidden = ['sleep', 'clock_nanosleep', 'thrd_sleep', 'sched_yield', 'pause', 'sigtimedwait']
forbidden += ['poll', 'ppoll', 'select', 'pselect', 'epoll_wait', 'epoll_pwait', 'read']
forbidden += ['sem_wait', 'sem_timedwait', 'sem_clockwait', 'pthread_mutex_timedlock']
forbidden += ['pthread_cond_wait', 'pthread_cond_timedwait', 'pthread_cond_clockwait']
executable(
  'test_watcher',
  'test_watcher.c',
  'watcher_simulation.c',
  files('../../shim/core/threads.c', '../../shim/driver/mark_pool.c', '../../src/support/typed.c'),
  watcher_sources,
  include_directories: [source_root, shim_root],
  link_args: '-Wl,--wrap=' + ',--wrap='.join(simulated + forbidden),
  dependencies: [cmocka, cuda_headers, threads],
)
