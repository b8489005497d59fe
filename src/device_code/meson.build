device_code = declare_dependency(
  dependencies: symbols,
  link_with: static_library(
    'device_code',
    files(
      'cuobjdump.c',
      'device_code.c',
      'instructions.c',
    ),
    dependencies: symbols,
  ),
)
