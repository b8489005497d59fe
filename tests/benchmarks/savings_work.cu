// The CUDA cases of savings.py, each in a slow form and a fixed one.
//
//   savings_work record CASE...   runs each slow form once, and prints `timing CASE recorded NS`
//   savings_work ROUNDS CASE...   times both forms by turns, and prints `timing CASE FORM NS`
#include "reproducer.h"
#include "spin.h"

#include <map>

constexpr int steps = 40;
constexpr long long kernel_ns = 3'000'000;
constexpr double host_ms = 2;
constexpr int transfers = 16;
constexpr size_t transfer_bytes = 64 << 20;

struct Buffers {
    char *device;
    char *pinned;
    std::vector<char> pageable;
};

__global__ void device_work(long long ns, char *result)
{
    spin_for(ns);
    *result = 1;
}

static void host_work()
{
    Stopwatch watch;
    for (double ms = 0; ms < host_ms;)
        ms += watch.lap_ms();
}

static void launch(Buffers &buffers)
{
    device_work<<<1, 1>>>(kernel_ns, buffers.device);
    check(cudaGetLastError());
}

static void overlap(Buffers &buffers, bool slow)
{
    for (int step = 0; step < steps; step++) {
        host_work();
        launch(buffers);
        if (slow)
            check(cudaDeviceSynchronize()); // site: overlap
    }
}

static void fetch(Buffers &buffers, bool slow)
{
    char *results = buffers.pageable.data();
    for (int step = 0; step < steps; step++) {
        host_work();
        launch(buffers);
        if (slow)
            check(cudaMemcpy(results + step, buffers.device, 1, cudaMemcpyDefault)); // site: fetch
        else
            check(cudaMemcpyAsync(buffers.pinned + step, buffers.device, 1, cudaMemcpyDefault));
    }
}

// The host's work could overlap the kernel, but for the copy, which stays.
static void innocent(Buffers &buffers, bool slow)
{
    for (int step = 0; step < steps; step++) {
        host_work();
        launch(buffers);
        if (slow)
            check(cudaDeviceSynchronize()); // site: innocent
        check(cudaMemcpy(buffers.pageable.data(), buffers.device, 1, cudaMemcpyDefault));
    }
}

static void upload(Buffers &buffers, bool slow)
{
    char *host = slow ? buffers.pageable.data() : buffers.pinned;
    for (int i = 0; i < transfers; i++)
        check(cudaMemcpy(buffers.device, host, transfer_bytes, cudaMemcpyDefault)); // site: upload
}

static void download(Buffers &buffers, bool slow)
{
    char *to = slow ? buffers.pageable.data() : buffers.pinned;
    for (int i = 0; i < transfers; i++)
        check(cudaMemcpy(to, buffers.device, transfer_bytes, cudaMemcpyDefault)); // site: download
}

static void round_trip(Buffers &buffers, bool slow)
{
    char *host = buffers.pageable.data();
    char *device = buffers.device;
    for (int i = 0; i < transfers; i++) {
        if (slow || i == 0)
            check(cudaMemcpy(device, host, transfer_bytes, cudaMemcpyDefault));
        launch(buffers);
        if (slow || i == transfers - 1)
            check(cudaMemcpy(host, device, transfer_bytes, cudaMemcpyDefault)); // site: trip
    }
}

using Case = void (*)(Buffers &, bool slow);

static double time_ns(Case run, Buffers &buffers, bool slow)
{
    Stopwatch watch;
    run(buffers, slow);
    check(cudaDeviceSynchronize());
    return watch.lap_ms() * 1e6;
}

int main(int argc, char **argv)
{
    const std::map<std::string, Case> cases = {{"overlap", overlap},   {"fetch", fetch},
                                               {"innocent", innocent}, {"trip", round_trip},
                                               {"upload", upload},     {"download", download}};
    require(argc > 2, "usage: savings_work record|ROUNDS CASE...");
    bool records = std::string(argv[1]) == "record";
    int rounds = std::atoi(argv[1]);
    require(records || rounds > 0, "the first argument must be `record` or a number of rounds");

    Buffers buffers = {nullptr, nullptr, std::vector<char>(transfer_bytes, 1)};
    check(cudaMalloc(&buffers.device, transfer_bytes));
    check(cudaMallocHost(&buffers.pinned, transfer_bytes));
    launch(buffers);
    check(cudaDeviceSynchronize());

    for (int i = 2; i < argc; i++) {
        require(cases.count(argv[i]) > 0, "there is no such case");
        Case run = cases.at(argv[i]);
        if (records)
            std::printf("timing %s recorded %.0f\n", argv[i], time_ns(run, buffers, true));
        for (int round = 0; round < rounds; round++) {
            std::printf("timing %s slow %.0f\n", argv[i], time_ns(run, buffers, true));
            std::printf("timing %s fixed %.0f\n", argv[i], time_ns(run, buffers, false));
        }
    }
}
