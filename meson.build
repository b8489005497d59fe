project(
  'stallblame',
  'c',
  version: '0.2.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized', 'libdir=lib'],
)

fs = import('fs')
cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wformat=2',
    '-Wno-format-nonliteral',
    '-Wvla',
  ),
  language: 'c',
)

threads = dependency('threads')
libdl = cc.find_library('dl', required: false)
cc.has_header('uthash.h', required: true)

# The toolkit supplies headers and nvcc only; nothing that is installed links against it.
if get_option('toolkit') != ''
  nvcc = find_program(get_option('toolkit') / 'bin' / 'nvcc', required: false)
  cuda_roots = [get_option('toolkit')]
elif get_option('wheel')
  nvcc = find_program('', required: false)
  wheels = run_command(find_program('python'), 'packaging/nvidia_wheels.py', check: true)
  cuda_roots = [wheels.stdout().strip(), '/usr/local/cuda', '/usr']
else
  nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: false)
  # tools/setup.sh puts NVIDIA's wheels here if the toolkit is missing or too old for the tests.
  cuda_roots = [meson.project_source_root() / '.venv/cuda/nvidia/cu13']
  cuda_roots += nvcc.found() ? [fs.parent(fs.parent(nvcc.full_path()))] : []
  cuda_roots += ['/usr/local/cuda', '/usr']
endif
cuda_root = ''
foreach root : cuda_roots
  if cuda_root == '' and fs.exists(root / 'include' / 'cuda.h')
    cuda_root = root
  endif
endforeach
if cuda_root == ''
  error('cuda.h was not found. Put nvcc on PATH, pass -Dtoolkit=DIR, or let tools/demo fetch it.')
endif
cuda_headers = declare_dependency(
  compile_args: cuda_root == '/usr' ? [] : ['-isystem', cuda_root / 'include'],
)
cuda_version = cc.get_define('CUDA_VERSION', prefix: '#include <cuda.h>', dependencies: cuda_headers)
if cuda_version.to_int() < 12000
  error(cuda_root / 'include/cuda.h is older than CUDA 12.0. Pass -Dtoolkit=DIR with a newer one.')
endif

source_root = include_directories('src')

# The command and the shim find each other by these paths, so an installed tree can be moved.
bindir = get_option('prefix') / get_option('bindir')
libdir = get_option('prefix') / get_option('libdir')
bin_from_lib = run_command('realpath', '-ms', '--relative-to', libdir, bindir, check: true)
lib_from_bin = run_command('realpath', '-ms', '--relative-to', bindir, libdir, check: true)
bin_from_lib = bin_from_lib.stdout().strip()
lib_from_bin = lib_from_bin.stdout().strip()

shim_install_dir = get_option('libdir')
command_link_arguments = []
if get_option('wheel')
  # A wheel's data goes to the top of the prefix, beside bin/. `pip install --target` drops lib/.
  shim_install_dir = get_option('datadir') / 'libexec/stallblame'
  bin_from_lib = '../../bin'
  lib_from_bin = '../libexec/stallblame'
  command_link_arguments = ['-Wl,-rpath,$ORIGIN/' + lib_from_bin, '-Wl,--disable-new-dtags']
endif

subdir('src/command_line')
subdir('shim')

shim_options = {
  'include_directories': [source_root, shim_root],
  'dependencies': [cuda_headers, old_glibc],
  'link_args': [
    '-Wl,--version-script=' + shim_exports,
    '-Wl,-Bsymbolic',
    '-Wl,-z,nodelete',
    compact_link_arguments,
  ],
  'link_depends': [shim_exports, old_glibc_stubs],
  'gnu_symbol_visibility': 'hidden',
}
# A preloaded library's thread-local data can be reached without a call to the loader.
shim_arguments = [
  '-DSB_BIN_FROM_LIB="@0@"'.format(bin_from_lib),
  '-ftls-model=initial-exec',
  compact_arguments,
]

# What users run is declared here, so that it lies together at the top of the build tree.
shim = shared_library(
  'stallblame',
  shim_sources,
  c_args: shim_arguments,
  kwargs: shim_options,
  install: true,
  install_dir: shim_install_dir,
)

if get_option('command')
  subdir('src')
  stallblame = executable(
    'stallblame',
    cli_sources,
    c_args: cli_arguments,
    link_args: command_link_arguments,
    dependencies: cli_dependencies,
    install: true,
  )
  subdir('packaging')
endif

configure_file(
  input: 'tools/stallblame-exec.in',
  output: 'stallblame-exec',
  configuration: {'LIB_FROM_BIN': lib_from_bin, 'VERSION': meson.project_version()},
  install_dir: get_option('bindir'),
  install_mode: 'rwxr-xr-x',
)

if get_option('tests') and get_option('command')
  subdir('cuda_kernels')
  subdir('tests')
elif get_option('tests')
  subdir('tests/support/simulator')
  subdir('tests/fixtures/scenarios')
endif
