cli_sources = files(
  'at_exit.c',
  'check.c',
  'diff.c',
  'folding.c',
  'folding_process.c',
  'input.c',
  'main.c',
  'messages.c',
  'output.c',
  'packer.c',
  'paths.c',
  'preload.c',
  'progress.c',
  'recorders.c',
  'recordings.c',
  'report.c',
  'report_flags.c',
  'run.c',
  'run_folder.c',
  'shim_path.c',
  'summary.c',
  'supervisor.c',
)
cli_arguments = [
  '-DSB_VERSION="@0@"'.format(meson.project_version()),
  '-DSB_LIB_FROM_BIN="@0@"'.format(lib_from_bin),
]
cli_dependencies = [support, recording, symbols, analysis, report, compare]
