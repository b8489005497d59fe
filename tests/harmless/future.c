/* Is linked against the driver, and makes calls that the shim does not know. */
#include <stdio.h>

int cuInit(unsigned flags);
int cuMemcpyDtoH(void *to, unsigned from, unsigned bytes);
int cuDriverGetVersion(int *version);
int cuFutureSum(double *sum, long a, long b, long c, long d, long e, long f, long g, long h,
                double x, double y);

int main(void)
{
    double sum = 0;
    int version = 0;
    int early = cuFutureSum(&sum, 1, 2, 3, 4, 5, 6, 7, 8, 0.5, 0.25);
    printf("%d %g %d\n", early, sum, cuInit(0));
    printf("%d %d\n", cuMemcpyDtoH(&sum, 0, 0), cuDriverGetVersion(&version));
    return 0;
}
