live = declare_dependency(
  dependencies: report,
  link_with: static_library(
    'live',
    files(
      'ended_ranks.c',
      'gpu_process_monitor.c',
      'hang_alarm.c',
      'hosts.c',
      'lone_retention.c',
      'open_calls.c',
      'packer.c',
      'retained.c',
      'retention.c',
      'retention_process.c',
      'snapshot.c',
      'totals/disk_space.c',
      'totals/summary.c',
      'totals/summary_file.c',
      'totals/totals_file.c',
    ),
    dependencies: report,
  ),
)
