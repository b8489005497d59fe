executable('test_short_name', 'test_short_name.c', dependencies: [cmocka, symbols])
# It reads its own debug lines, so it needs them in every build type.
executable('test_symbols', 'test_symbols.c', c_args: '-g', dependencies: [cmocka, symbols])

executable('test_report_text', 'test_report_text.c', dependencies: [cmocka, report])
