subdir('python')

shim_root = include_directories('.')
shim_exports = meson.current_source_dir() / 'exports.map'
shim_sources = writer_sources + python_sources + files(
  'call.c',
  'contexts.c',
  'copies.c',
  'digest.c',
  'driver.c',
  'events.c',
  'exit_report.c',
  'graphs.c',
  'handle_map.c',
  'hooks.c',
  'installation.c',
  'job.c',
  'kernels.c',
  'log.c',
  'lookup.c',
  'marks.c',
  'modules.c',
  'nvtx.c',
  'pace.c',
  'polling.c',
  'ranges.c',
  'session.c',
  'stacks.c',
  'streams.c',
  'threads.c',
  'trampolines.S',
  'watcher.c',
)
