executable('launch_from_image', 'launch_from_image.c', dependencies: cuda_driver)
shared_library('nvidia-ml', 'mock_nvml.c', soversion: '1')
