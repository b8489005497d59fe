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
executable('future', 'future.c', dependencies: cuda_driver)
mock_cupti = shared_library(
  'mock_cupti',
  'mock_cupti.c',
  include_directories: shim_root,
  kwargs: plain,
)
shared_module(
  'profiler',
  'plugins/profiler.c',
  link_with: mock_cupti,
  link_args: '-Wl,-z,now',
  build_rpath: '$ORIGIN',
  kwargs: plain,
)
shared_module('interposer', 'plugins/interposer.c', kwargs: plain)
shared_module('no_protect', 'plugins/no_protect.c', kwargs: plain)
shared_module('underlinked', 'plugins/underlinked.c', link_args: '-Wl,-z,lazy', kwargs: plain)
foreach binding, flags : {
  'lazy': [[], ['-Wl,-z,lazy']],
  'now': [[], ['-Wl,-z,now', '-Wl,-z,relro', '-Wl,--hash-style=sysv']],
  'no_plt': [['-fno-plt'], ['-Wl,-z,relro']],
}
  foreach name : ['lazy_stub', 'linked', 'own_function', 'own_variable', 'weak']
    shared_module(
      name + '_' + binding,
      'plugins' / name + '.c',
      c_args: plain['c_args'] + flags[0],
      link_args: flags[1],
      dependencies: [name == 'linked' ? cuda_driver : cuda_headers, libdl],
    )
  endforeach
endforeach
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
