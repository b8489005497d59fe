support = declare_dependency(
  include_directories: source_root,
  link_with: static_library(
    'support',
    command_line_sources,
    files(
      'error.c',
      'index.c',
      'memory.c',
      'own_file.c',
      'regular_file.c',
      'spelling.c',
      'string_pool.c',
      'text_file.c',
      'typed.c',
      'units.c',
    ),
    include_directories: source_root,
  ),
)
