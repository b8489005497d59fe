nccl_sources = files(
  'communicators.c',
  'launches.c',
  'operations.c',
  'wrappers.c',
)
