/* Stands in front of a function of libc's, and so must not be given itself by RTLD_NEXT. */
#include <dlfcn.h>
#include <stdlib.h>

int plugin(void);

int rand(void)
{
    return 4;
}

int plugin(void)
{
    Dl_info own, next;
    void *found = dlsym(RTLD_NEXT, "rand");
    int is_past_us =
        dladdr(found, &next) && dladdr((void *)plugin, &own) && next.dli_fbase != own.dli_fbase;
    /* Only a lookup that counts from here can find what is in a local scope. */
    return is_past_us && dlsym(RTLD_DEFAULT, "plugin") && !dlsym(RTLD_NEXT, "plugin") ? 100 : 0;
}
