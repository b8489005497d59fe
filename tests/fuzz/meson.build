fuzzed_sources = []
foreach source : cli_sources
  if import('fs').name(source) != 'main.c'
    fuzzed_sources += source
  endif
endforeach

# Only clang can link it; tools/fuzz makes a build tree for that.
executable(
  'fuzzer',
  'targets.c',
  objects: stallblame.extract_objects(fuzzed_sources),
  dependencies: cli_dependencies,
  link_args: '-fsanitize=fuzzer',
  build_by_default: false,
)
