cmocka = dependency('cmocka')

subdir('simulator')
subdir('scenarios')
subdir('programs')
subdir('unit')
subdir('gpu')
subdir('benchmarks')
