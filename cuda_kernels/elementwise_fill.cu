// "Why is adding two vectors with Thrust slower on the GPU than on the CPU?"
//
// The addition is quick. Each assignment to an element of a device_vector is a four-byte copy and
// a synchronization. The size is the length of each vector; the asker's was 10,000,000.
#include "reproducer.h"

#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/transform.h>

struct add {
    __device__ int operator()(int x, int y) const
    {
        return x + y;
    }
};

static void fill_by_element(thrust::device_vector<int> &X, thrust::device_vector<int> &Y, int count)
{
    for (int i = 0; i < count; i++) {
        X[i] = i;
        Y[i] = 2 * i;
    }
}

static void fill_on_host(thrust::device_vector<int> &X, thrust::device_vector<int> &Y, int count)
{
    thrust::host_vector<int> host_x(count), host_y(count);
    for (int i = 0; i < count; i++) {
        host_x[i] = i;
        host_y[i] = 2 * i;
    }
    X = host_x;
    Y = host_y;
}

int main(int argc, char **argv)
{
    auto [variant, count] =
        parse_arguments(argc, argv, {"element-wise", "host-vector"}, 100'000, 100'000'000);
    Stopwatch watch;
    thrust::device_vector<int> X(count), Y(count), Z(count);
    double allocate_ms = watch.lap_ms();

    if (variant == "element-wise")
        fill_by_element(X, Y, count);
    else
        fill_on_host(X, Y, count);
    double fill_ms = watch.lap_ms();

    thrust::transform(X.begin(), X.end(), Y.begin(), Z.begin(), add());
    double transform_ms = watch.lap_ms();

    thrust::host_vector<int> sums = Z;
    for (int i = 0; i < count; i++)
        require(sums[i] == 3 * i, "a sum is wrong");
    std::printf("allocate: %.4f ms\nfill: %.4f ms\n", allocate_ms, fill_ms);
    std::printf("transform: %.4f ms\n", transform_ms);
}
