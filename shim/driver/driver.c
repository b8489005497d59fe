#include "driver/driver.h"

#include "loader/dl_error.h"
#include "loader/symbols.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

struct sb_driver sb_driver;

static void *_Atomic driver_handle;
static char driver_path[PATH_MAX];
static atomic_bool is_loaded;

void sb_driver_was_loaded(const char *path)
{
    if (strcmp(driver_path, path) != 0)
        strncpy(driver_path, path, sizeof driver_path - 1);
    is_loaded = true;
}

void *sb_driver_attach(void)
{
    void *handle = driver_handle;
    if (handle || !is_loaded)
        return handle;
    int saved_errno = errno;
    char *unread = sb_dl_error_take();
    handle = dlopen(driver_path, RTLD_LAZY | RTLD_NOLOAD);
    if (handle) {
#define SB_FIND_CALL(field, symbol, ...)                                                           \
    sb_driver.field = (CUresult(*)(__VA_ARGS__))sb_find_symbol(handle, symbol);
        SB_DRIVER_CALLS(SB_FIND_CALL)
        driver_handle = handle;
    }
    dlerror();
    sb_dl_error_put_back(unread);
    errno = saved_errno;
    return handle;
}
