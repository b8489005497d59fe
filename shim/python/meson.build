python_sources = files(
  'code.c',
  'collector.c',
  'frame_table.c',
  'frames.c',
  'interpreter.c',
  'layouts.c',
  'line_table.c',
  'source_file.c',
)
