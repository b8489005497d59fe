symbols_libraries = [
  dependency('jansson'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('zlib'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
]

symbols = declare_dependency(
  dependencies: [support] + symbols_libraries,
  link_with: static_library(
    'symbols',
    files(
      'cxx_name.c',
      'debug_info.c',
      'demangle.c',
      'elf_file.c',
      'machine_code.c',
      'meaning.c',
      'module.c',
      'origin.c',
      'ownership.c',
      'paths.c',
      'python_names.c',
      'role.c',
      'runtime_names.c',
      'saved.c',
      'short_name.c',
      'site_phrase.c',
      'store.c',
      'symbol_index.c',
      'tail_calls.c',
      'via.c',
      'walk.c',
    ),
    dependencies: [support] + symbols_libraries,
  ),
)
