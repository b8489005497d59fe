#include "cli/paths.h"

#include "support/memory.h"

#include <stdlib.h>
#include <unistd.h>

char *sb_absolute_path(const char *path)
{
    char *absolute = realpath(path, NULL);
    if (absolute)
        return absolute;
    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    absolute = here ? sb_format("%s/%s", here, path) : sb_duplicate(path);
    free(here);
    return absolute;
}
