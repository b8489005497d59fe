// "Why is copying my rows back so much slower than writing them to mapped memory?"
//
// Each row pays for a whole call, and one call could bring them all. Mapped memory is a gain if
// each cell is written once, and a loss if the kernel keeps coming back to it.
//
//   per-row, pitched   one cudaMemcpy for each row, of packed or of padded rows
//   2d, one-copy       their fixes; all four copy to pinned memory if -pinned is appended
//   mapped             the kernel writes each cell once, straight to the host
//   mapped-reread      the kernel reads and updates each mapped cell many times
//   device-reread      its fix: the same kernel on device memory, then one copy
//
// The size is the number of rows, and of ints in each.
#include "reproducer.h"

constexpr int rounds = 50;
constexpr int passes = 64;
constexpr int threads = 128;

struct Table {
    int *cells;
    size_t pitch_bytes;
    int size;

    __host__ __device__ int *row(int index) const
    {
        return cells + index * (pitch_bytes / sizeof(int));
    }
};

__global__ void fill_rows(Table table, int round)
{
    for (int column = threadIdx.x; column < table.size; column += blockDim.x)
        table.row(blockIdx.x)[column] = passes * (blockIdx.x + column + round);
}

// Reaches the same values by adding. Without volatile, the sum would stay in a register.
__global__ void accumulate_rows(Table table, int round)
{
    for (int column = threadIdx.x; column < table.size; column += blockDim.x) {
        volatile int *cell = &table.row(blockIdx.x)[column];
        *cell = 0;
        for (int pass = 0; pass < passes; pass++)
            *cell = *cell + blockIdx.x + column + round;
    }
}

static bool has(const std::string &variant, const char *word)
{
    return variant.find(word) != std::string::npos;
}

static Table host_table(const std::string &variant, int size)
{
    Table table = {nullptr, size * sizeof(int), size};
    size_t bytes = table.pitch_bytes * size;
    unsigned flags = has(variant, "mapped") ? cudaHostAllocMapped : cudaHostAllocDefault;
    if (has(variant, "mapped") || has(variant, "pinned"))
        check(cudaHostAlloc(reinterpret_cast<void **>(&table.cells), bytes, flags));
    else
        table.cells = new int[size * size]();
    return table;
}

static Table device_table(const std::string &variant, const Table &host)
{
    Table table = host;
    // A spare cell makes the padding real even where a row's length is already aligned.
    size_t padded_bytes = host.pitch_bytes + sizeof(int);
    if (has(variant, "mapped"))
        check(cudaHostGetDevicePointer(&table.cells, host.cells, 0));
    else if (has(variant, "pitched") || has(variant, "2d"))
        check(cudaMallocPitch(&table.cells, &table.pitch_bytes, padded_bytes, table.size));
    else
        check(cudaMalloc(&table.cells, table.pitch_bytes * table.size));
    return table;
}

static void bring_back(const std::string &variant, const Table &host, const Table &device)
{
    const cudaMemcpyKind to_host = cudaMemcpyDeviceToHost;
    size_t width = host.pitch_bytes, pitch = device.pitch_bytes;
    if (has(variant, "per-row") || has(variant, "pitched")) {
        for (int row = 0; row < host.size; row++)
            check(cudaMemcpy(host.row(row), device.row(row), width, to_host));
    } else if (has(variant, "2d")) {
        check(cudaMemcpy2D(host.cells, width, device.cells, pitch, width, host.size, to_host));
    } else if (has(variant, "mapped")) {
        check(cudaDeviceSynchronize());
    } else {
        check(cudaMemcpy(host.cells, device.cells, width * host.size, to_host));
    }
}

static void verify(const Table &host, int round)
{
    for (int row = 0; row < host.size; row++) {
        for (int column = 0; column < host.size; column++)
            require(host.row(row)[column] == passes * (row + column + round), "a cell is wrong");
    }
}

int main(int argc, char **argv)
{
    std::vector<std::string> variants = {
        "per-row",  "per-row-pinned",  "pitched", "pitched-pinned", "2d",           "2d-pinned",
        "one-copy", "one-copy-pinned", "mapped",  "mapped-reread",  "device-reread"};
    auto [variant, size] = parse_arguments(argc, argv, variants, 512, 8192);
    Table host = host_table(variant, size);
    Table device = device_table(variant, host);

    std::vector<double> kernel_ms, back_ms;
    for (int round = 0; round < rounds; round++) {
        Stopwatch watch;
        if (has(variant, "reread"))
            accumulate_rows<<<size, threads>>>(device, round);
        else
            fill_rows<<<size, threads>>>(device, round);
        check(cudaGetLastError());
        kernel_ms.push_back(watch.lap_ms());
        bring_back(variant, host, device);
        back_ms.push_back(watch.lap_ms());
    }

    verify(host, rounds - 1);
    print_median("kernel", kernel_ms);
    print_median("bring back", back_ms);
}
