executable('launch_from_image', 'launch_from_image.c', dependencies: cuda_driver)
shared_library('nvidia-ml', 'mock_nvml.c', soversion: '1')
# Unoptimised, so that its worker's frame is not lost to a tail call.
executable(
  'nvtx_script',
  'nvtx_script.c',
  c_args: '-g',
  override_options: ['optimization=0'],
  dependencies: [cuda_driver, threads, libdl],
)
