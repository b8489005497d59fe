// Ends badly in the way that its variant names. Every kernel ends by itself.
#include "reproducer.h"
#include "spin.h"

#include <csignal>
#include <unistd.h>

constexpr long long stuck_ns = 1'500'000'000;
constexpr long long brief_ns = 200'000'000;
constexpr useconds_t until_end_us = 500'000;

__global__ void spin_then_store(long long ns, int *word)
{
    spin_for(ns);
    *word = 1;
}

__global__ void bystander(int *word)
{
    *word = 2;
}

int main(int argc, char **argv)
{
    std::string variant =
        parse_arguments(argc, argv, {"killed", "unwaited", "fault", "exit"}, 1, 1).variant;
    int *word;
    check(cudaMalloc(&word, sizeof *word));
    // A kernel's first launch loads it, which can wait for the one that is running.
    spin_then_store<<<1, 1>>>(0, word);
    bystander<<<1, 1>>>(word);
    check(cudaDeviceSynchronize());

    long long ns = variant == "killed" || variant == "unwaited" ? stuck_ns : brief_ns;
    spin_then_store<<<1, 1>>>(ns, variant == "fault" ? nullptr : word); // the culprit
    bystander<<<1, 1>>>(word);                                          // queued behind it
    if (variant == "exit")
        return 0;
    if (variant == "unwaited") {
        usleep(until_end_us);
        _exit(3);
    }
    if (variant == "killed") {
        std::signal(SIGALRM, [](int) { kill(getpid(), SIGKILL); });
        ualarm(until_end_us, 0);
    }
    int value;
    cudaError_t status = cudaMemcpy(&value, word, sizeof value, cudaMemcpyDeviceToHost); // waits
    _exit(status == cudaErrorIllegalAddress ? 4 : 5);
}
