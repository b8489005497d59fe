sampler_sources = files(
  '../../src/recording/sampling_ways.c',
  'collector.c',
  'descriptors.c',
  'frame_rules.c',
  'look.c',
  'intervals.c',
  'peek.c',
  'python_stack.c',
  'python_threads.c',
  'running_stack.c',
  'task_files.c',
  'unwind.c',
)
