#include "support/files/paths.h"

#include "support/files/regular_file.h"
#include "support/memory.h"

#include <stdlib.h>
#include <string.h>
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

char *sb_find_program(const char *name)
{
    if (strchr(name, '/'))
        return access(name, F_OK) == 0 ? sb_duplicate(name) : NULL;
    const char *search = getenv("PATH");
    char *folders = sb_duplicate(search ? search : "/bin:/usr/bin");
    char *found = NULL;
    for (char *rest = folders, *folder; !found && (folder = strsep(&rest, ":"));) {
        found = sb_format("%s/%s", *folder ? folder : ".", name);
        if (!sb_is_regular_file(found) || access(found, X_OK) < 0) {
            free(found);
            found = NULL;
        }
    }
    free(folders);
    return found;
}
