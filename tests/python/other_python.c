/* Exports what an interpreter of some VERSION does, but has a thread state that cannot be read. */

#ifndef VERSION
#define VERSION "9.9.9"
#endif

int cuInit(unsigned flags);

const char *Py_GetVersion(void)
{
    return VERSION " (main, Jan  1 2030, 00:00:00) [GCC]";
}

int Py_IsFinalizing(void)
{
    return 0;
}

void *PyGILState_GetThisThreadState(void)
{
    return (void *)1;
}

int main(void)
{
    int result = cuInit(0);
    return result;
}
