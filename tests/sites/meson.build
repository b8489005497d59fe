# test_sites.py builds the other programs here itself, with each compiler and set of flags.
executable(
  'backward_thread',
  'backward_thread.c',
  override_options: ['optimization=0'],
  dependencies: [cuda_driver, threads, libdl],
)
