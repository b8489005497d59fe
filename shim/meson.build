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

unhooked_calls = custom_target(
  'unhooked_calls',
  input: 'unhooked_calls.txt',
  output: 'unhooked_calls.h',
  command: ['sed', '-n', 's/^cu.*/" &"/p', '@INPUT@'],
  capture: true,
)

shim_root = include_directories('.')
shim_exports = meson.current_source_dir() / 'exports.map'
shim_sources = writer_sources + command_line_sources + python_sources + [unhooked_calls] + files(
  'arguments.c',
  'call.c',
  'call_clock.c',
  'command_line.c',
  'contexts.c',
  'copies.c',
  'cupti/library.c',
  'cupti/records.c',
  'cupti/source.c',
  'digest.c',
  'diversion.c',
  'dl_error.c',
  'driver.c',
  'endings.c',
  'events.c',
  'exit_report.c',
  'family.c',
  'graph_bodies.c',
  'graph_nodes.c',
  'graphs.c',
  'handle_map.c',
  'hooks.c',
  'images.c',
  'installation.c',
  'jit_cache.c',
  'job.c',
  'kernels.c',
  'leaving.c',
  'libc_next.c',
  'log.c',
  'lookup.c',
  'mapped_files.c',
  'mark_pool.c',
  'marks.c',
  'modules.c',
  'nvtx.c',
  'objects.c',
  'pace.c',
  'peek.c',
  'polling.c',
  'range_names.c',
  'ranges.c',
  'relays.c',
  'reporter.c',
  'session.c',
  'signals.c',
  'stack_cache.c',
  'stacks.c',
  'stamps.c',
  'streams.c',
  'threads.c',
  'trampolines.S',
  'unknown_calls.c',
  'unwinder_reads.c',
  'watcher.c',
)
