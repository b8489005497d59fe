// The work that overhead.py times under each tool. It prints `figure NAME VALUE` for each row.
//
//   calls     nanoseconds for each call of several kinds; the size is the number of batches
//   watcher   the share of a core that stallblame's thread takes; the size is a stall's seconds
#include "empty_launches.h"
#include "reproducer.h"
#include "spin.h"

#include <array>
#include <atomic>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <sched.h>
#include <thread>

__global__ void spin(long long ns)
{
    spin_for(ns);
}

static void print_figure(const char *name, double value)
{
    std::printf("figure %s %.6f\n", name, value);
}

static double median(std::vector<double> values)
{
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

// A call's cost differs from core to core by as much as a tool adds, so each run visits them all.
// The thread is not left pinned, since a tool's threads would inherit that.
static void move_to_next_core()
{
    static std::atomic<unsigned> next{0};
    cpu_set_t allowed, chosen;
    require(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "the cores cannot be listed");
    unsigned core;
    do
        core = next++ % CPU_SETSIZE;
    while (!CPU_ISSET(core, &allowed));
    CPU_ZERO(&chosen);
    CPU_SET(core, &chosen);
    sched_setaffinity(0, sizeof chosen, &chosen);
    sched_setaffinity(0, sizeof allowed, &allowed);
}

enum class Cores {
    each_in_turn,
    any
};

enum class Until {
    returned,
    finished
};

// The median batch's time for each call. A first batch, which loads the kernels, is left out.
template <typename Call>
double time_calls_ns(int batches, int calls, Until until, cudaStream_t stream, Call call,
                     Cores cores = Cores::each_in_turn)
{
    std::vector<double> each_ns;
    for (int batch = 0; batch <= batches; batch++) {
        if (cores == Cores::each_in_turn)
            move_to_next_core();
        Stopwatch watch;
        for (int index = 0; index < calls; index++)
            call(index);
        double returned_ms = watch.lap_ms();
        check(cudaStreamSynchronize(stream));
        double batch_ms = until == Until::finished ? returned_ms + watch.lap_ms() : returned_ms;
        if (batch > 0)
            each_ns.push_back(batch_ms * 1e6 / calls);
    }
    check(cudaGetLastError());
    return median(each_ns);
}

static cudaStream_t new_stream()
{
    cudaStream_t stream;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static double time_launches_ns(int batches, cudaStream_t stream, Cores cores = Cores::each_in_turn)
{
    return time_calls_ns(
        batches, batch_calls, Until::returned, stream,
        [=](int index) { launch_one_of_many(index, stream); }, cores);
}

static bool has_one_core()
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) == 1;
}

static double time_threads_ns(int batches, int thread_count)
{
    std::vector<double> each_ns(thread_count);
    std::vector<std::thread> threads;
    std::atomic<int> ready{0};
    Stopwatch watch;
    for (double &result_ns : each_ns) {
        threads.emplace_back([&, result = &result_ns] {
            cudaStream_t stream = new_stream();
            for (ready++; ready < thread_count;)
                std::this_thread::yield();
            *result = time_launches_ns(batches, stream,
                                       thread_count == 1 ? Cores::each_in_turn : Cores::any);
        });
    }
    for (std::thread &thread : threads)
        thread.join();
    // On one core, a batch's time would only tell whether other threads' turns fell inside it.
    if (thread_count > 1 && has_one_core())
        return watch.lap_ms() * 1e6 / (thread_count * (batches + 1) * batch_calls);
    return median(each_ns);
}

static double time_graph_ns(int batches)
{
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int node = 0; node < 100; node++)
        launch_one_of_many(node, stream);
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&runnable, graph, 0));
    return time_calls_ns(batches, 40, Until::finished, stream,
                         [=](int) { check(cudaGraphLaunch(runnable, stream)); });
}

static void measure_calls(int batches)
{
    int word = 0, *device_word;
    check(cudaMalloc(&device_word, sizeof(word)));
    check(cudaMemset(device_word, 0, sizeof(word)));
    auto timed = [=](Until until, auto call) {
        return time_calls_ns(batches, batch_calls, until, nullptr, call);
    };
    auto short_kernel = [](int) { spin<<<1, 1>>>(20'000); };
    auto copy_in = [&](int) {
        check(cudaMemcpy(device_word, &word, sizeof(word), cudaMemcpyHostToDevice));
    };
    auto launch_and_copy = [&](int) {
        launch_empty<0>(nullptr);
        check(cudaMemcpy(&word, device_word, sizeof(word), cudaMemcpyDeviceToHost));
    };
    // Natively, this shows the least that a mark can cost there.
    cudaEvent_t event;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    auto launch_mark_and_copy = [&](int) {
        launch_empty<0>(nullptr);
        check(cudaEventRecord(event));
        check(cudaMemcpy(&word, device_word, sizeof(word), cudaMemcpyDeviceToHost));
    };

    // The GPU-bound row goes first, and so raises the GPU's clock for the others.
    print_figure("short_kernels", timed(Until::finished, short_kernel));
    print_figure("launch", time_launches_ns(2 * batches, nullptr));
    print_figure("launch_and_copy", timed(Until::returned, launch_and_copy));
    print_figure("launch_mark_and_copy", timed(Until::returned, launch_mark_and_copy));
    print_figure("copy", timed(Until::returned, copy_in));
    print_figure("graph", time_graph_ns(batches));
    print_figure("one_thread", time_threads_ns(2 * batches, 1));
    print_figure("eight_threads", time_threads_ns(batches, 8));
}

static double watcher_cpu_ms()
{
    for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
        std::string name;
        std::ifstream(task.path() / "comm") >> name;
        unsigned tid = std::stoul(task.path().filename());
        if (name != "stallblame")
            continue;
        // Linux's id for a thread's CPU clock; /proc counts in ticks, which are too coarse.
        clockid_t clock = static_cast<clockid_t>(~tid << 3 | 6);
        timespec used;
        require(clock_gettime(clock, &used) == 0, "the watcher's CPU clock cannot be read");
        return used.tv_sec * 1e3 + used.tv_nsec / 1e6;
    }
    require(false, "no thread is named stallblame");
    return 0;
}

template <typename Work> void print_watcher_share(const char *name, Work work)
{
    Stopwatch watch;
    double before_ms = watcher_cpu_ms();
    work();
    print_figure(name, 100 * (watcher_cpu_ms() - before_ms) / watch.lap_ms());
    check(cudaDeviceSynchronize());
}

// The work keeps the queue from filling.
static void launch_between_host_work(cudaStream_t stream)
{
    for (int index = 0; index < 20'000; index++) {
        launch_one_of_many(index, stream);
        Stopwatch watch;
        for (double worked_ms = 0; worked_ms < 0.02;)
            worked_ms += watch.lap_ms();
    }
}

static void measure_watcher(int stall_seconds)
{
    using namespace std::chrono_literals;
    spin<<<1, 1>>>(0);
    time_launches_ns(1, nullptr);
    print_watcher_share("watcher_launching", [] { launch_between_host_work(nullptr); });
    print_watcher_share("watcher_stalled", [=] {
        spin<<<1, 1>>>(stall_seconds * 1'000'000'000LL);
        check(cudaDeviceSynchronize());
    });
    // Its busiest case: it spins if it has a core to itself, and otherwise polls in bursts.
    print_watcher_share("watcher_short_kernels", [] {
        for (int stall = 0; stall < 100; stall++) {
            for (int index = 0; index < batch_calls; index++)
                spin<<<1, 1>>>(20'000);
            check(cudaDeviceSynchronize());
        }
    });
    // A launch that waits for the driver's lock, or for a core, looks stalled.
    print_watcher_share("watcher_threads", [] {
        std::array<std::thread, 8> threads;
        for (std::thread &thread : threads)
            thread = std::thread(launch_between_host_work, new_stream());
        for (std::thread &thread : threads)
            thread.join();
    });
    print_watcher_share("watcher_waiting_threads", [] { time_threads_ns(60, 8); });
    // The watcher gets a moment to notice that the program has gone quiet.
    std::this_thread::sleep_for(500ms);
    print_watcher_share("watcher_idle", [] { std::this_thread::sleep_for(1s); });
}

int main(int argc, char **argv)
{
    auto [variant, size] = parse_arguments(argc, argv, {"calls", "watcher"}, 5, 60);
    if (variant == "calls")
        measure_calls(size);
    else
        measure_watcher(size);
}
