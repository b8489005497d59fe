// Queues matrix products in cuBLAS, then waits for them in a copy.
#include "reproducer.h"

#include <cublas_v2.h>

constexpr int side = 4096;
constexpr int rounds = 5;
constexpr int products_per_round = 4;

int main()
{
    std::vector<float> ones(side * side, 1);
    size_t bytes = ones.size() * sizeof(float);
    float *a, *c;
    check(cudaMalloc(&a, bytes));
    check(cudaMalloc(&c, bytes));
    check(cudaMemcpy(a, ones.data(), bytes, cudaMemcpyHostToDevice));
    cublasHandle_t blas;
    require(cublasCreate(&blas) == CUBLAS_STATUS_SUCCESS, "cuBLAS did not start");

    const float one = 1, zero = 0;
    const cublasOperation_t as_is = CUBLAS_OP_N;
    const int n = side;
    for (int round = 0; round < rounds; round++) {
        for (int product = 0; product < products_per_round; product++) {
            auto status = cublasSgemm(blas, as_is, as_is, n, n, n, &one, a, n, a, n, &zero, c, n);
            require(status == CUBLAS_STATUS_SUCCESS, "a product failed");
        }
        float corner;
        check(cudaMemcpy(&corner, c, sizeof(corner), cudaMemcpyDeviceToHost));
        require(corner == side, "the product is wrong");
    }
    cublasDestroy(blas);
}
