/* Uses the driver and CUPTI only if something else has loaded them. */
int plugin(void);
__attribute__((weak)) int cuInit(unsigned flags);
__attribute__((weak)) int cuGetProcAddress_v2(void);
__attribute__((weak)) int cuptiSubscribe(void);

int plugin(void)
{
    return (cuInit ? 100 + cuInit(0) : 0) + (cuGetProcAddress_v2 ? 10 : 0) + !!cuptiSubscribe;
}
