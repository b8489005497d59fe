live = declare_dependency(
  dependencies: report,
  link_with: static_library(
    'live',
    files(
      'disk_space.c',
      'gpu_process_monitor.c',
      'hang_alarm.c',
      'open_calls.c',
      'packer.c',
      'retention.c',
      'retention_process.c',
      'snapshot.c',
      'summary.c',
      'summary_file.c',
    ),
    dependencies: report,
  ),
)
