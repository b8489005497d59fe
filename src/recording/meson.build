zstd = dependency('libzstd')
recording = declare_dependency(
  dependencies: [support, zstd],
  link_with: static_library(
    'recording',
    files(
      'budget.c',
      'checkpoints/carried_ranges.c',
      'checkpoints/checkpoint.c',
      'checkpoints/seek.c',
      'folder.c',
      'gpu_processes.c',
      'packing/column_model.c',
      'packing/columns_join.c',
      'packing/columns_split.c',
      'packing/pack.c',
      'reader/definitions.c',
      'reader/jobs.c',
      'reader/open_ranges.c',
      'reader/reader.c',
      'reader/record_check.c',
      'reader/recorders.c',
      'reader/segment.c',
      'sampling_ways.c',
      'writer.c',
    ),
    dependencies: [support, zstd],
  ),
)
