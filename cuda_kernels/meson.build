# Meson's own CUDA support would add flags; these are built as a user's first `nvcc -g` would be.
if not nvcc.found()
  message('nvcc was not found, so the reproducers and the GPU test programs are not built.')
  subdir_done()
endif

nvcc_command = [nvcc, '-g', '-MD', '-MF', '@DEPFILE@', '-o', '@OUTPUT@', '@INPUT0@']

foreach name : ['copy_after_atomics', 'elementwise_fill', 'histogram', 'matrix_product', 'rows']
  custom_target(
    name,
    input: name + '.cu',
    output: name,
    depfile: name + '.d',
    command: nvcc_command,
    build_by_default: true,
  )
endforeach

nbody_fatbin = custom_target(
  'nbody_fatbin',
  input: 'nbody_kernel.cu',
  output: 'nbody_kernel.fatbin',
  depfile: 'nbody_kernel.d',
  command: nvcc_command + ['-fatbin'],
)
# The driver wants an image aligned to eight bytes.
nbody_image = custom_target(
  'nbody_image',
  input: nbody_fatbin,
  output: 'nbody_image.h',
  command: [
    find_program(import('fs').parent(nvcc.full_path()) / 'bin2c', 'bin2c'),
    ['--name', 'nbody_image', '--const', '--type', 'longlong', '@INPUT@'],
  ],
  capture: true,
)
custom_target(
  'nbody',
  input: ['nbody.cu', nbody_image],
  output: 'nbody',
  depfile: 'nbody.d',
  command: nvcc_command + ['-x', 'c++', '-cudart', 'none', '-I@OUTDIR@', '-ldl'],
  build_by_default: true,
)
