/* Uses Thrust. On the simulated driver its kernels run for a nanosecond an item. */
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/for_each.h>

struct add_one {
    __device__ void operator()(char &item) const
    {
        item++;
    }
};

int main()
{
    char first[4];
    thrust::device_vector<char> items(20'000'000);           // construct
    thrust::for_each(items.begin(), items.end(), add_one{}); // for each
    items[0] = 1;                                            // assign
    thrust::copy(items.begin(), items.begin() + 4, first);   // copy out
    return 0;
}
