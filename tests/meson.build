cmocka = dependency('cmocka')

subdir('simulator')
subdir('scenarios')
subdir('programs')
subdir('harmless')
subdir('unit')
subdir('gpu')
subdir('benchmarks')
