zstd = dependency('libzstd')
recording = declare_dependency(
  dependencies: [support, zstd],
  link_with: static_library(
    'recording',
    files(
      'budget.c',
      'census.c',
      'definitions.c',
      'folder.c',
      'open_calls.c',
      'open_ranges.c',
      'packing/carried_ranges.c',
      'packing/column_model.c',
      'packing/columns_join.c',
      'packing/columns_split.c',
      'packing/head.c',
      'packing/pack.c',
      'packing/shortcut.c',
      'reader.c',
      'record_check.c',
      'segment.c',
      'writer.c',
    ),
    dependencies: [support, zstd],
  ),
)
