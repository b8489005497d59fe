if not nvcc.found()
  subdir_done()
endif

gpu_test_command = nvcc_command + [
  '-I' + meson.project_source_root() / 'cuda_kernels',
  '-I' + meson.current_source_dir(),
]

# Each program's source and extra flags.
gpu_programs = {
  'linking_static': ['linking.cu', []],
  'linking_shared': ['linking.cu', ['-cudart', 'shared']],
  'linking_per_thread': ['linking.cu', ['--default-stream', 'per-thread']],
  'linking_optimized': ['linking.cu', ['-O2']],
  'linking_stripped': ['linking.cu', ['-Xlinker', '-s']],
  'dependent_launch': ['dependent_launch.cu', ['-arch=sm_90']],
  'work_in_flight': ['work_in_flight.cu', []],
  'pitfalls': ['pitfalls.cu', ['-O2', '-arch=sm_90', '-lcuda']],
  'pitfalls_as_ptx': ['pitfalls.cu', ['-O2', '-arch=compute_75', '-lcuda']],
  'names': ['names.cu', []],
  'graph_origins': ['graph_origins.cu', []],
  'kernel_mix': ['kernels/kernel_mix.cu', ['-O2', '-ldl']],
  'uses_sort': ['uses_sort.cu', []],
}

clangxx = find_program('clang++', required: false)
if clangxx.found()
  with_clang = ['-ccbin', clangxx.full_path()]
  if run_command(nvcc, with_clang, '-E', '-x', 'cu', '/dev/null', check: false).returncode() == 0
    gpu_programs += {'linking_clang': ['linking.cu', with_clang]}
  endif
endif

foreach name, header : {'cublas': 'cublas_v2.h', 'cufft': 'cufft.h'}
  # The product's headers may come from wheels, which lack these.
  including = ['-E', '-x', 'c++', '-include', header, '/dev/null']
  if run_command(nvcc, including, check: false).returncode() == 0
    gpu_programs += {'uses_' + name: ['uses_' + name + '.cu', ['-l' + name]]}
  endif
endforeach

foreach name, program : gpu_programs
  custom_target(
    name,
    input: program[0],
    output: name,
    depfile: name + '.d',
    command: gpu_test_command + program[1],
    build_by_default: true,
  )
endforeach
