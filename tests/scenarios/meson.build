scenario = executable(
  'scenario',
  'copies.c',
  'demo.c',
  'device_wide.c',
  'external.c',
  'graphs.c',
  'kernels.c',
  'launches.c',
  'main.c',
  'per_thread.c',
  'queries.c',
  'stage.c',
  'streams.c',
  'truth.c',
  # The tests compare lines and function names, whatever the build type.
  c_args: ['-g'],
  dependencies: [cuda_driver, threads, libdl],
)
