zstd = dependency('libzstd')
recording = declare_dependency(
  dependencies: [support, zstd],
  link_with: static_library(
    'recording',
    files(
      'budget.c',
      'carried_ranges.c',
      'census.c',
      'column_model.c',
      'columns_join.c',
      'columns_split.c',
      'definitions.c',
      'folder.c',
      'head.c',
      'open_calls.c',
      'open_ranges.c',
      'pack.c',
      'reader.c',
      'record_check.c',
      'segment.c',
      'shortcut.c',
    ),
    dependencies: [support, zstd],
  ),
)
