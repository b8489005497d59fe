subdir('old_glibc')
subdir('python')

# The shim compiles the recording's writer into itself.
writer_sources = files(
  '../src/recording/budget.c',
  '../src/recording/writer.c',
  '../src/support/typed.c',
)

# A call passes through twenty small files, and through globals that would each lie on a page of
# their own between the large tables. These make one short path of it, where the toolchain can.
compact_arguments = ['-flto=auto', '-fdata-sections']
compact_link_arguments = compact_arguments + ['-Wl,--sort-section=alignment']
if not cc.links('int main(void) { return 0; }', args: compact_link_arguments, name: 'with LTO')
  compact_arguments = []
  compact_link_arguments = []
endif

shim_root = include_directories('.')
shim_exports = meson.current_source_dir() / 'exports.map'
shim_sources = writer_sources + python_sources + files(
  'arguments.c',
  'call.c',
  'call_clock.c',
  'contexts.c',
  'copies.c',
  'cupti/library.c',
  'cupti/records.c',
  'cupti/rivals.c',
  'cupti/source.c',
  'digest.c',
  'driver.c',
  'endings.c',
  'events.c',
  'exit_report.c',
  'family.c',
  'graphs.c',
  'handle_map.c',
  'hooks.c',
  'images.c',
  'installation.c',
  'job.c',
  'kernels.c',
  'leaving.c',
  'libc_next.c',
  'log.c',
  'lookup.c',
  'mark_pool.c',
  'marks.c',
  'modules.c',
  'nvtx.c',
  'pace.c',
  'polling.c',
  'ranges.c',
  'reporter.c',
  'session.c',
  'signals.c',
  'stack_cache.c',
  'stacks.c',
  'stamps.c',
  'streams.c',
  'threads.c',
  'trampolines.S',
  'unwinder_reads.c',
  'watcher.c',
)
