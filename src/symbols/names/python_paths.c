#include "symbols/names/python_paths.h"

#include "support/files/path_text.h"
#include "support/text.h"

const char *sb_python_package_path(const char *path)
{
    const char *found = NULL;
    for (const char *at = path; (at = strstr(at, "-packages/")); at++)
        if (at - path >= 4 && sb_is_word_of(at - 4, 4, "site dist") &&
            (at - path == 4 || at[-5] == '/'))
            found = at + strlen("-packages/");
    return found;
}

static bool is_in_standard_library(const char *path)
{
    static const char *const folders[] = {
        "*/lib/python[23].[0-9]*/*", "*/lib64/python[23].[0-9]*/*", "*/lib/python3[0-9]*.zip/*"};
    return SB_MATCHES_ANY(path, folders);
}

bool sb_is_generated_by_framework(const char *path)
{
    static const char *const caches[] = {
        "*/torchinductor_*/*",       "*/.triton/*", "*/torch_compile_cache/*",
        "*/__autograph_generated_*", "*/.cupy/*",
    };
    /* Inductor's cache can be moved, but its files keep their names: "c" and a base-32 hash. */
    enum {
        INDUCTOR_NAME_BYTES = 52
    };
    const char *name = sb_file_name(path);
    bool hashed =
        *name == 'c' && strspn(name, "abcdefghijklmnopqrstuvwxyz234567") == INDUCTOR_NAME_BYTES;
    return hashed || SB_MATCHES_ANY(path, caches);
}

bool sb_is_python_library(const char *path)
{
    /* Code without a file is generated, unless it is what was typed or given with -c. */
    static const char *const typed[] = {"<string>", "<stdin>*", "<console>", "<python-input-*",
                                        "<ipython-input-*"};
    if (*path == '<')
        return !SB_MATCHES_ANY(path, typed);
    return sb_python_package_path(path) || is_in_standard_library(path) ||
           sb_is_generated_by_framework(path);
}
