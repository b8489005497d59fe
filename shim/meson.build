subdir('autograd')
subdir('nccl')
subdir('old_glibc')
subdir('python')
subdir('sampler')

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
  input: 'cuda/hooks/unhooked_calls.txt',
  output: 'unhooked_calls.h',
  command: ['sed', '-n', 's/^cu.*/" &"/p', '@INPUT@'],
  capture: true,
)

# A unit test runs these on a fake clock.
watcher_sources = files(
  'watcher/host_timestamps.c',
  'watcher/marks.c',
  'watcher/poll_policy.c',
  'watcher/polls.c',
  'watcher/short_launches.c',
  'watcher/unmarked.c',
  'watcher/watcher.c',
)

shim_root = include_directories('.')
shim_exports = meson.current_source_dir() / 'exports.map'
shim_sources = writer_sources + command_line_sources + python_sources + watcher_sources
shim_sources += autograd_sources + nccl_sources
shim_sources += sampler_sources + [unhooked_calls] + files(
  '../src/recording/retention_files.c',
  'collectors.c',
  'core/call_clock.c',
  'core/digest.c',
  'core/handle_map.c',
  'core/log.c',
  'core/safe_read.c',
  'core/threads.c',
  'cuda/arguments.c',
  'cuda/call_records.c',
  'cuda/context_teardown.c',
  'cuda/copies.c',
  'cuda/events.c',
  'cuda/graphs/graph_bodies.c',
  'cuda/graphs/graph_copies.c',
  'cuda/graphs/graph_nodes.c',
  'cuda/graphs/graph_records.c',
  'cuda/graphs/graphs.c',
  'cuda/graphs/node_origins.c',
  'cuda/hooked_call.c',
  'cuda/hooks/forwarders.c',
  'cuda/hooks/hooks.c',
  'cuda/hooks/interposition.c',
  'cuda/hooks/lookup.c',
  'cuda/hooks/trampolines.S',
  'cuda/hooks/unknown_calls.c',
  'cuda/images.c',
  'cuda/jit_cache.c',
  'cuda/kernels.c',
  'cuda/mapped_files.c',
  'cuda/query_loop.c',
  'cupti/collector.c',
  'cupti/library.c',
  'cupti/records.c',
  'driver/contexts.c',
  'driver/driver.c',
  'driver/mark_pool.c',
  'driver/streams.c',
  'loader/dl_error.c',
  'loader/elf_object.c',
  'loader/installation.c',
  'loader/libc_next.c',
  'loader/module_list.c',
  'loader/modules.c',
  'loader/symbols.c',
  'nvtx/injection.c',
  'nvtx/range_names.c',
  'nvtx/ranges.c',
  'process/ancestors.c',
  'process/command_line.c',
  'process/detached.c',
  'process/exit_hooks.c',
  'process/exit_report.c',
  'process/job.c',
  'process/reporter.c',
  'process/retention.c',
  'process/seccomp.c',
  'process/session.c',
  'process/signals.c',
  'stacks/frame_rules.c',
  'stacks/own_walk.c',
  'stacks/stack_cache.c',
  'stacks/stacks.c',
)
