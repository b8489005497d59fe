// Queues transforms in cuFFT, then waits for them in a copy.
#include "reproducer.h"

#include <cufft.h>

#include <cmath>

constexpr int points = 1 << 26;
constexpr int rounds = 5;
constexpr int transforms_per_round = 8;

int main()
{
    size_t bytes = points * sizeof(cufftComplex);
    cufftComplex *signal, *spectrum, impulse = {1, 0};
    check(cudaMalloc(&signal, bytes));
    check(cudaMalloc(&spectrum, bytes));
    check(cudaMemset(signal, 0, bytes));
    check(cudaMemcpy(signal, &impulse, sizeof(impulse), cudaMemcpyHostToDevice));
    cufftHandle plan;
    require(cufftPlan1d(&plan, points, CUFFT_C2C, 1) == CUFFT_SUCCESS, "cuFFT made no plan");

    for (int round = 0; round < rounds; round++) {
        for (int transform = 0; transform < transforms_per_round; transform++) {
            cufftResult status = cufftExecC2C(plan, signal, spectrum, CUFFT_FORWARD);
            require(status == CUFFT_SUCCESS, "a transform failed");
        }
        cufftComplex bin;
        check(cudaMemcpy(&bin, spectrum + round, sizeof(bin), cudaMemcpyDeviceToHost));
        require(std::fabs(bin.x - 1) < 1e-3f, "an impulse's spectrum is not flat");
    }
    cufftDestroy(plan);
}
