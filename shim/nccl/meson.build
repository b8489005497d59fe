nccl_sources = files(
  'communicators.c',
  'launches.c',
  'operations.c',
  'replays.c',
  'wrappers.c',
)
