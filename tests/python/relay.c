/* A native frame for Python to call, which calls back into Python. */

int relay(int (*callback)(void));

int relay(int (*callback)(void))
{
    return callback() + 1;
}
