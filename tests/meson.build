cmocka = dependency('cmocka')

subdir('simulator')
subdir('scenarios')
subdir('sites')
subdir('harmless')
subdir('unit')
subdir('gpu')
subdir('benchmarks')
