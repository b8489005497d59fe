/* glibc has no call that sets the message. So we look up a symbol whose name is the message behind
 * a mark, and our dlerror cuts glibc's complaint off at that mark. The program's next use of the
 * loader then clears it, just as it would have cleared the original. */
#include "loader/dl_error.h"

#include "loader/elf_object.h"
#include "loader/symbols.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MARK "(kept by stallblame) "

typedef char *dlerror_function(void);

static dlerror_function *_Atomic next_dlerror;

struct search {
    bool is_past_us;
    dlerror_function *found;
};

/* The first after us; or the last before us, if dlopen has loaded us after libc. */
static int visit(struct dl_phdr_info *info, size_t info_bytes, void *data)
{
    (void)info_bytes;
    struct search *search = data;
    struct sb_elf_object object;
    void *found = sb_elf_object_read(info, &object)
                      ? sb_elf_object_function(&object, sb_elf_object_find(&object, "dlerror"))
                      : NULL;
    if (sb_is_own_address(found)) {
        search->is_past_us = true;
        return 0;
    }
    if (found)
        search->found = (dlerror_function *)found;
    return found && search->is_past_us;
}

/* dlsym would clear the very message that is asked for. A constructor too, since a forked child may
 * find the list of objects locked. */
__attribute__((constructor)) static void find_next(void)
{
    struct search search = {0};
    dl_iterate_phdr(visit, &search);
    next_dlerror = search.found;
}

SB_EXPORT SB_BEFORE_SANITIZERS char *dlerror(void)
{
    if (!next_dlerror)
        find_next();
    char *message = next_dlerror ? next_dlerror() : NULL;
    char *mark = message ? strstr(message, MARK) : NULL;
    return mark ? mark + strlen(MARK) : message;
}

char *sb_dl_error_take(void)
{
    int saved_errno = errno;
    const char *message = dlerror();
    char *taken = NULL;
    if (message && asprintf(&taken, MARK "%s", message) < 0)
        taken = NULL;
    errno = saved_errno;
    return taken;
}

void sb_dl_error_put_back(char *taken)
{
    int saved_errno = errno;
    if (taken)
        sb_next_dlsym(RTLD_DEFAULT, taken);
    free(taken);
    errno = saved_errno;
}
