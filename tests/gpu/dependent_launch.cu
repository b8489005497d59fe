// Counts the kernels that start before the one ahead of them has ended, with programmatic
// dependent launch and without.
#include "reproducer.h"
#include "spin.h"

constexpr int launches = 32;
constexpr long long kernel_ns = 1'000'000;

struct Span {
    long long start_ns, end_ns;
};

__global__ void release_next_early(Span *span)
{
    span->start_ns = gpu_now_ns();
    cudaTriggerProgrammaticLaunchCompletion();
    spin_for(kernel_ns);
    span->end_ns = gpu_now_ns();
    cudaGridDependencySynchronize();
}

static int count_overlaps(bool dependent, cudaStream_t stream, Span *device_spans)
{
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = dependent;
    cudaLaunchConfig_t config = {dim3(1), dim3(1), 0, stream, &attribute, 1};
    for (int launch = 0; launch < launches; launch++)
        check(cudaLaunchKernelEx(&config, release_next_early, device_spans + launch));
    check(cudaStreamSynchronize(stream));

    Span spans[launches];
    check(cudaMemcpy(spans, device_spans, sizeof(spans), cudaMemcpyDeviceToHost));
    int overlaps = 0;
    for (int launch = 1; launch < launches; launch++)
        overlaps += spans[launch].start_ns < spans[launch - 1].end_ns;
    return overlaps;
}

int main()
{
    int major;
    check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
    std::printf("compute capability: %d\n", major);
    if (major < 9)
        return 0;

    cudaStream_t stream;
    Span *spans;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaMalloc(&spans, launches * sizeof(Span)));
    std::printf("launches: %d\n", launches);
    std::printf("ordinary overlaps: %d\n", count_overlaps(false, stream, spans));
    std::printf("dependent overlaps: %d\n", count_overlaps(true, stream, spans));
}
