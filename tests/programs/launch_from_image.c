/* launch_from_image IMAGE NS KERNEL: loads the image, and waits for one launch of the kernel. */
#include <cuda.h>

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_IMAGE_WORDS (1 << 17)

int main(int argc, char **argv)
{
    static uint64_t image[MAX_IMAGE_WORDS];
    FILE *file = argc == 4 ? fopen(argv[1], "rb") : NULL;
    if (!file)
        return 2;
    size_t bytes = fread(image, 1, sizeof image - 1, file);
    fclose(file);

    uint64_t ns = strtoull(argv[2], NULL, 10);
    void *arguments[] = {&ns};
    CUcontext context = NULL;
    CUlibrary library = NULL;
    CUkernel kernel = NULL;
    CUfunction function = NULL;
    return !bytes || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) ||
           cuCtxSetCurrent(context) ||
           cuLibraryLoadData(&library, image, NULL, NULL, 0, NULL, NULL, 0) ||
           cuLibraryGetKernel(&kernel, library, argv[3]) ||
           cuKernelGetFunction(&function, kernel) ||
           cuLaunchKernel(function, 1024, 1, 1, 256, 1, 1, 0, NULL, arguments, NULL) ||
           cuStreamSynchronize(NULL);
}
