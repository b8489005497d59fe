simulator = shared_library(
  'cuda',
  'capture.c',
  'context.c',
  'copy.c',
  'entry.c',
  'event.c',
  'graph.c',
  'launch.c',
  'memory.c',
  'module.c',
  'object.c',
  'stream.c',
  'timeline.c',
  'entry_points/array.c',
  'entry_points/copy_calls.c',
  'entry_points/device.c',
  'entry_points/graph_exec.c',
  'entry_points/lookup.c',
  'entry_points/managed.c',
  'entry_points/pointer.c',
  'entry_points/unmodelled.c',
  'entry_points/value.c',
  'entry_points/virtual_memory.c',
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
