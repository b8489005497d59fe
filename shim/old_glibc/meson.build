# The shim must load in old containers, whichever glibc it was built on: it asks for nothing newer
# than 2.17. tests/packaging/test_portability.py holds it to that.
old_glibc = declare_dependency(dependencies: [threads, libdl])
old_glibc_stubs = []
if cc.get_define('__GLIBC_MINOR__', prefix: '#include <features.h>').to_int() < 34
  subdir_done()
endif

# glibc 2.34 moved these into libc, under new versions. Linking against stubs of their old homes
# asks for them in the way that every glibc understands.
moved_functions = {
  'libdl.so.2': ['dladdr', 'dladdr1', 'dlinfo', 'dlopen', 'dlvsym'],
  'libpthread.so.0': [
    'pthread_attr_getstack',
    'pthread_create',
    'pthread_detach',
    'pthread_getattr_np',
    'pthread_key_create',
    'pthread_mutex_trylock',
    'pthread_once',
    'pthread_setname_np',
    'pthread_setspecific',
    'pthread_sigmask',
  ],
}
old_versions = meson.current_source_dir() / host_machine.cpu_family() + '.map'
# This spelling, unlike `link_with`, leaves no run path to the stubs.
stub_arguments = ['-Wl,--library-path=' + meson.current_build_dir()]
# With link-time optimisation the linker would drop them, and bind to libc.
stub_arguments += '-Wl,--push-state,--no-as-needed'
foreach soname, functions : moved_functions
  stub_name = 'stub_' + soname.split('.')[0]
  stub_links = ['-Wl,-soname,' + soname, '-Wl,--version-script=' + old_versions]
  foreach function : functions
    stub_links += '-Wl,--defsym=@0@=sb_stub'.format(function)
  endforeach
  old_glibc_stubs += shared_module(
    stub_name,
    'stub.c',
    link_args: stub_links,
    link_depends: old_versions,
  )
  stub_arguments += '-Wl,--library=' + stub_name
endforeach
stub_arguments += '-Wl,--pop-state'

old_glibc = declare_dependency(
  sources: files('system_calls.c'),
  compile_args: ['-include', meson.current_source_dir() / 'number_parsing.h'],
  link_args: stub_arguments,
)
