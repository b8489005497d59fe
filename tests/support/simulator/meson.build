simulator = shared_library(
  'cuda',
  'array.c',
  'capture.c',
  'context.c',
  'copy.c',
  'copy_calls.c',
  'device.c',
  'entry.c',
  'event.c',
  'graph.c',
  'graph_exec.c',
  'launch.c',
  'lookup.c',
  'managed.c',
  'memory.c',
  'module.c',
  'object.c',
  'pointer.c',
  'stream.c',
  'timeline.c',
  'unmodelled.c',
  'value.c',
  'virtual_memory.c',
  soversion: '1',
  # Entry points have the driver's signatures, and handles stand for several types.
  c_args: ['-Wno-unused-parameter', '-fno-strict-aliasing'],
  # Like the real driver's, its own calls and cuGetProcAddress's answers bypass any preload.
  link_args: ['-Wl,-Bsymbolic', '-Wl,-z,nodelete'],
  gnu_symbol_visibility: 'hidden',
  implicit_include_directories: false,
  dependencies: [cuda_headers, threads],
)

# Links a program against libcuda.so.1 with no run path, so that LD_LIBRARY_PATH alone chooses
# between this driver and the real one. Meson adds a run path for `link_with`, -L and whole paths,
# but not for this spelling. The empty header has the library built first.
cuda_driver = declare_dependency(
  link_args: ['-Wl,--library-path=' + meson.current_build_dir(), '-Wl,--library=:libcuda.so.1'],
  sources: custom_target(
    'simulator_is_built',
    input: simulator,
    output: 'simulator_is_built.h',
    command: ['sh', '-c', 'test -e "$0" || touch "$0"', '@OUTPUT@'],
  ),
  dependencies: cuda_headers,
)
