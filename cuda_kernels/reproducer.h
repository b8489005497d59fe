// What the reproducers share: their command line, error checks and a host clock.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

struct Arguments {
    std::string variant;
    int size;
};

// Reads `[variant] [size]`. The first variant is the default.
inline Arguments parse_arguments(int argc, char **argv, const std::vector<std::string> &variants,
                                 int default_size, int max_size)
{
    std::string variant = argc > 1 ? argv[1] : variants.front();
    char *rest = nullptr;
    long size = argc > 2 ? std::strtol(argv[2], &rest, 10) : default_size;
    bool known = std::count(variants.begin(), variants.end(), variant) > 0;
    if (argc <= 3 && known && !(rest && *rest) && size >= 1 && size <= max_size)
        return {variant, static_cast<int>(size)};

    std::fprintf(stderr, "usage: %s [variant] [size]\nvariants:", argv[0]);
    for (const std::string &name : variants)
        std::fprintf(stderr, " %s", name.c_str());
    std::fprintf(stderr, "\nsize: 1 to %d, by default %d\n", max_size, default_size);
    std::exit(2);
}

inline void require(bool holds, const char *complaint)
{
    if (!holds) {
        std::fprintf(stderr, "error: %s\n", complaint);
        std::exit(1);
    }
}

inline void check(cudaError_t status)
{
    if (status != cudaSuccess)
        require(false, cudaGetErrorString(status));
}

inline int blocks_for(int items, int threads_per_block)
{
    return (items + threads_per_block - 1) / threads_per_block;
}

// Times statements as a newcomer would: by the host's clock, with no thought for the GPU's queue.
class Stopwatch
{
  public:
    double lap_ms()
    {
        Clock::time_point previous = lap_start;
        lap_start = Clock::now();
        return std::chrono::duration<double, std::milli>(lap_start - previous).count();
    }

  private:
    using Clock = std::chrono::steady_clock;
    Clock::time_point lap_start = Clock::now();
};

// The median keeps the first round's start-up out of the figure.
inline void print_median(const char *label, std::vector<double> laps_ms)
{
    std::sort(laps_ms.begin(), laps_ms.end());
    std::printf("%s: %.4f ms\n", label, laps_ms[laps_ms.size() / 2]);
}
