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
    FILE *requests = connect_to_benchmark();
    for (char line[4096]; std::fgets(line, sizeof line, requests);) {
        std::istringstream words(line);
        std::string work, manner, answer;
        words >> work >> manner;
        if (manner == "range")
            nvtxRangePushA(work.c_str());
        for (unsigned parts; words >> parts;) {
            switch_off(parts);
            answer += std::to_string(turn_ms(work == "launch_and_copy", device_word)) + " ";
        }
        if (manner == "range")
            nvtxRangePop();
        dprintf(fileno(requests), "%s\n", answer.c_str());
    }
}
