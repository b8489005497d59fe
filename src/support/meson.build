utf8proc = dependency('libutf8proc')
support = declare_dependency(
  dependencies: utf8proc,
  include_directories: source_root,
  link_with: static_library(
    'support',
    command_line_sources,
    files(
      'error.c',
      'files/own_file.c',
      'files/path_text.c',
      'files/paths.c',
      'files/regular_file.c',
      'files/text_file.c',
      'index.c',
      'memory.c',
      'progress.c',
      'spelling.c',
      'string_pool.c',
      'typed.c',
      'units.c',
      'utf8.c',
    ),
    include_directories: source_root,
    dependencies: utf8proc,
  ),
)
