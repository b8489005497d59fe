#include "loader/installation.h"

#include "loader/modules.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char shim_path[PATH_MAX];

void sb_installation_locate(void)
{
    const char *path = sb_own_module_path();
    if (!path || !realpath(path, shim_path))
        shim_path[0] = '\0';
}

static bool path_beside_shim(const char *name, char path[PATH_MAX])
{
    const char *slash = strrchr(shim_path, '/');
    if (!slash)
        return false;
    int length = snprintf(path, PATH_MAX, "%.*s/%s", (int)(slash - shim_path), shim_path, name);
    return length < PATH_MAX && access(path, F_OK) == 0;
}

/* The build tree and flat folders first, then an installation. */
bool sb_find_command(char path[PATH_MAX])
{
    return path_beside_shim("stallblame", path) ||
           path_beside_shim(SB_BIN_FROM_LIB "/stallblame", path);
}

bool sb_is_the_shim(const char *path)
{
    char resolved[PATH_MAX];
    return realpath(path, resolved) && strcmp(resolved, shim_path) == 0;
}
