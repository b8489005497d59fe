#include "support/files/path_text.h"

#include "support/memory.h"
#include "support/text.h"

#include <fnmatch.h>
#include <stdlib.h>

char *sb_path_join(const char *folder, const char *path)
{
    char *whole =
        folder && *folder && *path != '/' ? sb_format("%s/%s", folder, path) : sb_duplicate(path);
    char *normal = sb_allocate(strlen(whole) + 2);
    bool absolute = *whole == '/';
    char *root = absolute ? stpcpy(normal, "/") : normal;
    char *end = root;
    size_t removable = 0;
    char *rest = NULL;
    for (char *part = strtok_r(whole, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        bool up = strcmp(part, "..") == 0;
        if (up && removable) {
            char *slash = strrchr(root, '/');
            end = slash ? slash : root;
            *end = '\0';
            removable--;
        } else if (strcmp(part, ".") != 0 && !(up && absolute)) {
            end = stpcpy(end == root ? end : stpcpy(end, "/"), part);
            removable += !up;
        }
    }
    free(whole);
    return normal;
}

bool sb_path_is_under(const char *path, const char *folder)
{
    const char *rest = *folder ? sb_after(path, folder) : NULL;
    return rest && (*rest == '\0' || *rest == '/' || rest[-1] == '/');
}

bool sb_matches_any(const char *text, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], text, 0) == 0)
            return true;
    return false;
}
