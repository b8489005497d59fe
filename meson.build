project(
  'stallblame',
  'c',
  version: '0.1.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized', 'libdir=lib'],
)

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
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: false)
cuda_roots = get_option('toolkit') != '' ? [get_option('toolkit')] : []
if nvcc.found()
  cuda_roots += import('fs').parent(import('fs').parent(nvcc.full_path()))
endif
cuda_root = ''
foreach root : cuda_roots + ['/usr/local/cuda', '/usr']
  if cuda_root == '' and import('fs').exists(root / 'include' / 'cuda.h')
    cuda_root = root
  endif
endforeach
if cuda_root == ''
  error('cuda.h was not found. Put nvcc on PATH, or pass -Dtoolkit=DIR.')
endif
cuda_headers = declare_dependency(
  compile_args: cuda_root == '/usr' ? [] : ['-isystem', cuda_root / 'include'],
)

source_root = include_directories('src')

# The command and the shim find each other by these paths, so an installed tree can be moved.
bindir = get_option('prefix') / get_option('bindir')
libdir = get_option('prefix') / get_option('libdir')
bin_from_lib = run_command('realpath', '-ms', '--relative-to', libdir, bindir, check: true)
lib_from_bin = run_command('realpath', '-ms', '--relative-to', bindir, libdir, check: true)
bin_from_lib = bin_from_lib.stdout().strip()
lib_from_bin = lib_from_bin.stdout().strip()

subdir('src')
subdir('shim')

# What users run is declared here, so that it lies together at the top of the build tree.
shim = shared_library(
  'stallblame',
  shim_sources,
  include_directories: [source_root, shim_root],
  dependencies: [cuda_headers, threads, libdl],
  # A preloaded library's thread-local data can be reached without a call to the loader.
  c_args: ['-DSB_BIN_FROM_LIB="@0@"'.format(bin_from_lib), '-ftls-model=initial-exec'],
  link_args: ['-Wl,--version-script=' + shim_exports, '-Wl,-Bsymbolic', '-Wl,-z,nodelete'],
  link_depends: shim_exports,
  gnu_symbol_visibility: 'hidden',
  install: true,
)

stallblame = executable(
  'stallblame',
  cli_sources,
  c_args: cli_arguments,
  dependencies: cli_dependencies,
  install: true,
)

configure_file(
  input: 'tools/stallblame-exec.in',
  output: 'stallblame-exec',
  configuration: {'LIB_FROM_BIN': lib_from_bin, 'VERSION': meson.project_version()},
  install_dir: get_option('bindir'),
  install_mode: 'rwxr-xr-x',
)

if get_option('tests')
  subdir('cuda_kernels')
  subdir('tests')
endif
