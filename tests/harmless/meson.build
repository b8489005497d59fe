executable(
  'trial',
  'driver_state.c',
  'lifetimes.c',
  'main.c',
  'process.c',
  'results.c',
  'threads.c',
  '../scenarios/kernels.c',
  '../scenarios/stage.c',
  c_args: '-g',
  dependencies: [cuda_driver, threads, libdl],
)

# These have the signatures of what they stand for. A sanitizer's own hooks would be in their way.
plain = {
  'c_args': ['-g', '-Wno-unused-parameter', '-fno-sanitize=all'],
  'dependencies': [cuda_headers, threads, libdl],
}
executable('loader', 'loader.c', kwargs: plain)
shared_module('bad_disk', 'bad_disk.c', kwargs: plain)
shared_module('mock_cupti', 'mock_cupti.c', include_directories: shim_root, kwargs: plain)
shared_module('interposer', 'plugins/interposer.c', kwargs: plain)
shared_module('lazy_stub', 'plugins/lazy_stub.c', kwargs: plain)
shared_module('linked', 'plugins/linked.c', dependencies: cuda_driver)
shared_module(
  'old_driver',
  'plugins/old_driver.c',
  link_args: '-Wl,-soname,libcuda.so.1',
  kwargs: plain,
)
shared_module('quota', 'plugins/quota.c', kwargs: plain)
foreach name, bytes : {'big_frame': 65536, 'huge_frame': 2000000}
  shared_module(
    name,
    'plugins/big_frame.c',
    c_args: ['-DFRAME_BYTES=@0@'.format(bytes), '-O2', '-fno-stack-clash-protection'],
    dependencies: cuda_driver,
  )
endforeach
