executable('irregular_calls', 'irregular_calls.c', c_args: '-g', dependencies: cuda_driver)
executable('repeated_calls', 'repeated_calls.c', c_args: '-g', dependencies: cuda_driver)

if not nvcc.found()
  subdir_done()
endif

shared_library(
  'switchable_shim',
  shim_sources + files('overhead_programs/parts_off.c'),
  c_args: shim_arguments + ['-DSB_SWITCHABLE_PARTS'],
  kwargs: shim_options,
)

custom_target(
  'overhead_work',
  input: 'overhead_programs/overhead_work.cu',
  output: 'overhead_work',
  depfile: 'overhead_work.d',
  command: gpu_test_command + ['-O2', '-lpthread'],
  build_by_default: true,
)

custom_target(
  'call_turns',
  input: 'overhead_programs/call_turns.cu',
  output: 'call_turns',
  depfile: 'call_turns.d',
  command: gpu_test_command + ['-O2', '-ldl'],
  build_by_default: true,
)

custom_target(
  'savings_work',
  input: 'savings_work.cu',
  output: 'savings_work',
  depfile: 'savings_work.d',
  command: gpu_test_command + ['-O2'],
  build_by_default: true,
)

custom_target(
  'solver',
  input: 'steps/solver.cu',
  output: 'solver',
  depfile: 'solver.d',
  command: gpu_test_command + ['-O2'],
  build_by_default: true,
)
