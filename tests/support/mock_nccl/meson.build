mock_nccl = shared_library(
  'nccl',
  'communicators.c',
  'operations.c',
  soversion: '2',
  c_args: ['-Wno-unused-parameter'],
  # Its calls of its own functions go through the loader, as the real library's do.
  override_options: ['optimization=0'],
  gnu_symbol_visibility: 'hidden',
  dependencies: [cuda_driver, threads],
)

# As cuda_driver, it leaves the choice between the mock and the real library to LD_LIBRARY_PATH.
nccl = declare_dependency(
  include_directories: include_directories('.'),
  link_args: ['-Wl,--library-path=' + meson.current_build_dir(), '-Wl,--library=:libnccl.so.2'],
  sources: custom_target(
    'mock_nccl_is_built',
    input: mock_nccl,
    output: 'mock_nccl_is_built.h',
    command: ['sh', '-c', 'test -e "$0" || touch "$0"', '@OUTPUT@'],
  ),
)
