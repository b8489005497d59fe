// Single calls as workloads for workers.py. A turn is two batches, so that it holds several polls.
#include "empty_launches.h"
#include "reproducer.h"

#include <cstring>
#include <nvtx3/nvToolsExt.h>
#include <sstream>
#include <sys/socket.h>
#include <sys/un.h>

constexpr int batches_in_turn = 2;

static FILE *connect_to_benchmark()
{
    const char *path = std::getenv("TURNS");
    sockaddr_un address{AF_UNIX, {}};
    require(path && std::strlen(path) < sizeof address.sun_path, "TURNS names no socket");
    std::strcpy(address.sun_path, path);
    int descriptor = socket(AF_UNIX, SOCK_STREAM, 0);
    require(connect(descriptor, reinterpret_cast<sockaddr *>(&address), sizeof address) == 0,
            "the benchmark does not answer");
    return fdopen(descriptor, "r");
}

static void switch_off(unsigned parts)
{
    static const char *address = std::getenv("PARTS_OFF_ADDRESS");
    if (address)
        *reinterpret_cast<volatile unsigned *>(std::strtoull(address, nullptr, 16)) = parts;
}

// For the work "floor", the program itself does the least that any recorder would have to.
enum Duty : unsigned {
    reads_clock = 1,
    records_event = 2
};

static void read_clock_if(bool is_wanted)
{
    if (!is_wanted)
        return;
#if defined(__x86_64__)
    asm volatile("rdtsc" ::: "rax", "rdx");
#else
    asm volatile("mrs x9, cntvct_el0" ::: "x9");
#endif
}

static double floor_turn_ms(unsigned duties, const int *device_word, cudaEvent_t event)
{
    Stopwatch watch;
    for (int index = 0, word; index < batches_in_turn * batch_calls; index++) {
        read_clock_if(duties & reads_clock);
        launch_one_of_many(0, nullptr);
        read_clock_if(duties & reads_clock);
        if (duties & records_event)
            check(cudaEventRecord(event));
        read_clock_if(duties & reads_clock);
        check(cudaMemcpy(&word, device_word, sizeof word, cudaMemcpyDeviceToHost));
        read_clock_if(duties & reads_clock);
    }
    return watch.lap_ms();
}

static double turn_ms(bool copies_back, const int *device_word)
{
    double total_ms = 0;
    for (int batch = 0, word; batch < batches_in_turn; batch++) {
        Stopwatch watch;
        for (int index = 0; index < batch_calls; index++) {
            launch_one_of_many(copies_back ? 0 : index, nullptr);
            if (copies_back)
                check(cudaMemcpy(&word, device_word, sizeof word, cudaMemcpyDeviceToHost));
        }
        total_ms += watch.lap_ms();
        check(cudaStreamSynchronize(nullptr));
    }
    return total_ms;
}

int main()
{
    int *device_word;
    check(cudaMalloc(&device_word, sizeof *device_word));
    cudaEvent_t event;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    FILE *requests = connect_to_benchmark();
    for (char line[4096]; std::fgets(line, sizeof line, requests);) {
        std::istringstream words(line);
        std::string work, manner, answer;
        words >> work >> manner;
        for (unsigned parts; words >> parts;) {
            switch_off(parts);
            bool is_in_range = manner == "range" && !parts;
            if (is_in_range)
                nvtxRangePushA(work.c_str());
            double ms = work == "floor" ? floor_turn_ms(parts, device_word, event)
                                        : turn_ms(work == "launch_and_copy", device_word);
            if (is_in_range)
                nvtxRangePop();
            answer += std::to_string(ms) + " ";
        }
        dprintf(fileno(requests), "%s\n", answer.c_str());
    }
}
