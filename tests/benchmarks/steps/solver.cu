// Time steps of the heat equation, each with ten Jacobi sweeps, and a snapshot after each 50th.
// With the argument "converge" a step sweeps until its residual is small, which it reads each time.
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

constexpr int SIDE = 4096;
constexpr size_t BYTES = sizeof(float) * SIDE * SIDE;
constexpr int STEPS = 300;

static void check(cudaError_t status)
{
    if (status == cudaSuccess)
        return;
    std::fprintf(stderr, "solver: %s\n", cudaGetErrorString(status));
    std::exit(1);
}

__global__ void add_heat(float *source, const float *field, int step)
{
    int at = (blockIdx.y * blockDim.y + threadIdx.y) * SIDE + blockIdx.x * blockDim.x + threadIdx.x;
    source[at] = field[at] + (at % 97 == step % 97 ? 1.0f + step % 7 * 20 : 0.0f);
}

__global__ void sweep(float *next, const float *field, const float *source)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    int at = y * SIDE + x;
    if (x && y && x < SIDE - 1 && y < SIDE - 1)
        next[at] =
            (source[at] + field[at - 1] + field[at + 1] + field[at - SIDE] + field[at + SIDE]) / 5;
}

__global__ void middle_row_residual(float *residual, const float *next, const float *field)
{
    int at = SIDE * (SIDE / 2) + blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(residual, fabsf(next[at] - field[at]) / SIDE);
}

static float read_residual(float *residual, const float *next, const float *field)
{
    float value = 0;
    check(cudaMemsetAsync(residual, 0, sizeof value));
    middle_row_residual<<<SIDE / 256, 256>>>(residual, next, field);
    check(cudaMemcpy(&value, residual, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

int main(int argc, char **argv)
{
    bool converges = argc > 1 && std::strcmp(argv[1], "converge") == 0;
    float *grids[4];
    for (float *&grid : grids) {
        check(cudaMalloc(&grid, BYTES));
        check(cudaMemset(grid, 0, BYTES));
    }
    auto [field, next, source, residual] = grids;
    std::vector<float> snapshot(SIDE * SIDE);
    std::vector<long> step_ns;
    dim3 block(32, 8), grid(SIDE / 32, SIDE / 8);

    auto began = std::chrono::steady_clock::now();
    for (int step = 1; step <= STEPS; step++) {
        add_heat<<<grid, block>>>(source, field, step);
        for (int sweeps = 0; sweeps < (converges ? 40 : 10); sweeps++) {
            sweep<<<grid, block>>>(next, field, source);
            std::swap(field, next);
            if (converges && read_residual(residual, next, field) < 0.01f)
                break;
        }
        if (std::isnan(read_residual(residual, next, field)))
            return 1;
        if (step % 50 == 0)
            check(cudaMemcpy(snapshot.data(), field, BYTES, cudaMemcpyDeviceToHost));
        auto now = std::chrono::steady_clock::now();
        step_ns.push_back(std::chrono::nanoseconds(now - began).count());
        began = now;
    }
    std::printf("step_ns");
    for (long ns : step_ns)
        std::printf(" %ld", ns);
    std::printf("\n");
}
