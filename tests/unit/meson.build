executable('test_short_name', 'test_short_name.c', dependencies: [cmocka, symbols])
# It reads its own debug lines, so it needs them in every build type.
executable('test_symbols', 'test_symbols.c', c_args: '-g', dependencies: [cmocka, symbols])

executable('test_report_text', 'test_report_text.c', dependencies: [cmocka, report])
executable('test_secrets', 'test_secrets.c', dependencies: [cmocka, support])
executable('test_utf8', 'test_utf8.c', dependencies: [cmocka, support])
executable('test_columns', 'test_columns.c', dependencies: [cmocka, recording])

if cc.has_header('cupti.h', dependencies: cuda_headers)
  executable(
    'test_cupti_interface',
    'test_cupti_interface.c',
    include_directories: shim_root,
    dependencies: [cmocka, cuda_headers],
  )
endif

foreach name, sources : {
  'call_clock': files('../../shim/call_clock.c'),
  'handle_map': files('../../shim/handle_map.c'),
  'pace': files('../../shim/pace.c'),
  'stack_cache': files('../../shim/digest.c', '../../shim/stack_cache.c'),
  'writer': writer_sources,
}
  executable(
    'test_' + name,
    files('test_' + name + '.c') + sources,
    include_directories: [source_root, shim_root],
    dependencies: [cmocka, threads],
  )
endforeach
