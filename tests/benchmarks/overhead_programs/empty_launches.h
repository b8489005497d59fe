// Empty kernels, each with a site of its own.
#pragma once

#include <array>
#include <utility>

// Fewer than the launch queue holds, so that no launch waits for room.
constexpr int batch_calls = 400;
constexpr int kernel_count = 50;

template <int Id> __global__ void empty()
{
}

template <int Id> __attribute__((noinline)) void launch_empty(cudaStream_t stream)
{
    empty<Id><<<1, 1, 0, stream>>>();
    // Keeps the launch from becoming a jump, which would make all the sites one stack.
    asm volatile("");
}

template <int... Ids> constexpr auto launchers_of(std::integer_sequence<int, Ids...>)
{
    return std::array<void (*)(cudaStream_t), sizeof...(Ids)>{launch_empty<Ids>...};
}

static void launch_one_of_many(int index, cudaStream_t stream)
{
    static constexpr auto launchers = launchers_of(std::make_integer_sequence<int, kernel_count>());
    launchers[index % kernel_count](stream);
}
