#include "cli/common/preload.h"

#include "support/memory.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHIM_NAME "libstallblame.so"

/* The loader splits LD_PRELOAD at these, and has no way to quote them. */
#define PRELOAD_SEPARATORS " :"

static int find_installed_shim(char **out, struct sb_error *error)
{
    char *folder = realpath("/proc/self/exe", NULL);
    if (!folder)
        return sb_fail(error, errno, "cannot find where stallblame is: /proc/self/exe: %s",
                       strerror(errno));
    *strrchr(folder, '/') = '\0';

    static const char *const places[] = {"." /* in a build tree */, SB_LIB_FROM_BIN};
    char *shim = NULL;
    for (size_t i = 0; !shim && i < SB_LENGTH(places); i++) {
        char *path = sb_format("%s/%s/" SHIM_NAME, folder, places[i]);
        shim = realpath(path, NULL);
        free(path);
    }
    int status = 0;
    if (shim)
        *out = shim;
    else
        status = sb_fail(error, ENOENT, "cannot find " SHIM_NAME " in %s or %s/" SB_LIB_FROM_BIN,
                         folder, folder);
    free(folder);
    return status;
}

/* Whoever can write in this folder chooses code that the program will run. */
static int make_private_folder(const char *path, struct sb_error *error)
{
    struct stat status;
    if ((mkdir(path, 0700) < 0 && errno != EEXIST) || lstat(path, &status) < 0)
        return sb_fail(error, errno, "cannot make %s, for a link to " SHIM_NAME ": %s", path,
                       strerror(errno));
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 022))
        return sb_fail(error, EPERM, "%s is not a private folder of yours; set TMPDIR to one",
                       path);
    return 0;
}

static uint64_t fnv1a_hash(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash;
}

static int make_link(const char *shim, const char *link, struct sb_error *error)
{
    if (symlink(shim, link) < 0 && errno != EEXIST)
        return sb_fail(error, errno, "cannot make the link %s: %s", link, strerror(errno));
    char *target = realpath(link, NULL);
    bool right = target && strcmp(target, shim) == 0;
    free(target);
    return right ? 0 : sb_fail(error, EEXIST, "%s is not a link to %s; remove it", link, shim);
}

/* The link stays, one for each installation, as a child may start programs after we have gone. */
static int link_from_plain_path(const char *shim, char **out, struct sb_error *error)
{
    const char *temporary = getenv("TMPDIR");
    if (!temporary || temporary[0] != '/' || strpbrk(temporary, PRELOAD_SEPARATORS))
        temporary = "/tmp";
    char *folder = sb_format("%s/stallblame-links-%u", temporary, (unsigned)geteuid());
    char *link = sb_format("%s/%016llx-" SHIM_NAME, folder, (unsigned long long)fnv1a_hash(shim));
    int status = make_private_folder(folder, error);
    if (status == 0)
        status = make_link(shim, link, error);
    if (status == 0)
        *out = link;
    else
        free(link);
    free(folder);
    return status;
}

int sb_find_shim(char **out, struct sb_error *error)
{
    char *shim = NULL;
    int status = find_installed_shim(&shim, error);
    if (status < 0)
        return status;
    if (!strpbrk(shim, PRELOAD_SEPARATORS)) {
        *out = shim;
        return 0;
    }
    status = link_from_plain_path(shim, out, error);
    free(shim);
    return status;
}

static void set_joined(const char *variable, const char *first, const char *second)
{
    first = first ? first : "";
    second = second ? second : "";
    char *value = sb_format("%s%s%s", first, *first && *second ? ":" : "", second);
    setenv(variable, value, 1);
    free(value);
}

void sb_set_preload(const char *shim)
{
    set_joined("LD_PRELOAD", getenv("LD_PRELOAD"), shim);
    /* A shared ASan runtime aborts behind any preload. The user's options come later, and win. */
    set_joined("ASAN_OPTIONS", "verify_asan_link_order=0", getenv("ASAN_OPTIONS"));
    const char *injection = getenv("NVTX_INJECTION64_PATH");
    if (!injection || !*injection)
        setenv("NVTX_INJECTION64_PATH", shim, 1);
}
