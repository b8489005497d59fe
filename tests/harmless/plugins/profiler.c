/* Is linked against CUPTI, and takes it as soon as it is loaded. */
int plugin(void);
int cuptiSubscribe(void **subscriber, void *callback, void *user);

static int result = -1;

__attribute__((constructor)) static void start(void)
{
    void *subscriber = 0;
    result = cuptiSubscribe(&subscriber, 0, 0);
}

int plugin(void)
{
    return 100 + result;
}
