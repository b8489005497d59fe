// "Why does one of my two equal copies take three times the other, and why is double so slow?"
//
// At 32 x 32 a copy's time is the cost of the call, not of its bytes, and the first call costs more
// than later ones. The size is the side of the matrices.
#include "reproducer.h"

constexpr int tile = 16;

template <typename Real> __global__ void multiply(const Real *a, const Real *b, Real *c, int side)
{
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= side || column >= side)
        return;
    Real sum = 0;
    for (int k = 0; k < side; k++)
        sum += a[row * side + k] * b[k * side + column];
    c[row * side + column] = sum;
}

// The inputs are small whole numbers, so the sums are exact in either type.
template <typename Real> void verify_diagonal(const Real *a, const Real *b, const Real *c, int side)
{
    for (int i = 0; i < side; i++) {
        Real sum = 0;
        for (int k = 0; k < side; k++)
            sum += a[i * side + k] * b[k * side + i];
        require(c[i * side + i] == sum, "the product differs from the host's");
    }
}

template <typename Real> void run(int side)
{
    std::vector<Real> a(side * side), b(side * side), c(side * side);
    for (int i = 0; i < side * side; i++) {
        a[i] = i % 7;
        b[i] = i % 5;
    }
    size_t bytes = a.size() * sizeof(Real);
    Real *device_a, *device_b, *device_c;
    check(cudaMalloc(&device_a, bytes));
    check(cudaMalloc(&device_b, bytes));
    check(cudaMalloc(&device_c, bytes));
    dim3 grid(blocks_for(side, tile), blocks_for(side, tile)), block(tile, tile);

    int rounds = side <= 256 ? 200 : 10;
    std::vector<double> a_ms, b_ms, kernel_ms, c_ms;
    for (int round = 0; round < rounds; round++) {
        Stopwatch watch;
        check(cudaMemcpy(device_a, a.data(), bytes, cudaMemcpyHostToDevice));
        a_ms.push_back(watch.lap_ms());
        check(cudaMemcpy(device_b, b.data(), bytes, cudaMemcpyHostToDevice));
        b_ms.push_back(watch.lap_ms());
        multiply<<<grid, block>>>(device_a, device_b, device_c, side);
        check(cudaGetLastError());
        kernel_ms.push_back(watch.lap_ms());
        check(cudaMemcpy(c.data(), device_c, bytes, cudaMemcpyDeviceToHost));
        c_ms.push_back(watch.lap_ms());
    }

    for (Real *matrix : {device_a, device_b, device_c})
        check(cudaFree(matrix));
    verify_diagonal(a.data(), b.data(), c.data(), side);
    std::printf("first round: A in %.4f ms, B in %.4f ms, kernel %.4f ms, C out %.4f ms\n", a_ms[0],
                b_ms[0], kernel_ms[0], c_ms[0]);
    print_median("A in", a_ms);
    print_median("B in", b_ms);
    print_median("kernel", kernel_ms);
    print_median("C out", c_ms);
}

int main(int argc, char **argv)
{
    auto [variant, side] = parse_arguments(argc, argv, {"float", "double"}, 32, 4096);
    if (variant == "float")
        run<float>(side);
    else
        run<double>(side);
}
