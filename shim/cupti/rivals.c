#include "cupti/rivals.h"

#include "cupti/library.h"
#include "cupti/source.h"
#include "driver.h"
#include "modules.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#define CUPTI_ERROR_NOT_INITIALIZED 15

/* With either of these, a profiler takes what only one can have. */
#define SUBSCRIBE "cuptiSubscribe"
#define REGISTER_BUFFERS "cuptiActivityRegisterCallbacks"

void sb_cupti_notice_lookup(const char *symbol)
{
    int saved_errno = errno;
    if (strncmp(symbol, SUBSCRIBE, strlen(SUBSCRIBE)) == 0 || strcmp(symbol, REGISTER_BUFFERS) == 0)
        sb_cupti_give_way();
    errno = saved_errno;
}

static void *find_in(void *library, const char *symbol)
{
    void *found = library ? sb_find_symbol(library, symbol) : NULL;
    return sb_is_own_address(found) ? NULL : found;
}

/* The function that the caller would have got without us. Its CUPTI may be in a local scope. */
static void *take_over(const char *symbol, const void *caller)
{
    int saved_errno = errno;
    sb_cupti_give_way();
    Dl_info module;
    void *found = find_in(RTLD_NEXT, symbol);
    if (!found && dladdr(caller, &module) && module.dli_fname)
        found = find_in(dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD), symbol);
    if (!found)
        found = find_in(sb_cupti_already_loaded(), symbol);
    errno = saved_errno;
    return found;
}

SB_EXPORT int exported_subscribe(void **subscriber, void *callback, void *user) __asm__(SUBSCRIBE);
SB_EXPORT int exported_subscribe_v2(void **subscriber, void *callback, void *user,
                                    void *options) __asm__(SUBSCRIBE "_v2");
SB_EXPORT int exported_register_buffers(void *request, void *done) __asm__(REGISTER_BUFFERS);

int exported_subscribe(void **subscriber, void *callback, void *user)
{
    __typeof__(&exported_subscribe) real = take_over(SUBSCRIBE, __builtin_return_address(0));
    return real ? real(subscriber, callback, user) : CUPTI_ERROR_NOT_INITIALIZED;
}

int exported_subscribe_v2(void **subscriber, void *callback, void *user, void *options)
{
    __typeof__(&exported_subscribe_v2) real =
        take_over(SUBSCRIBE "_v2", __builtin_return_address(0));
    return real ? real(subscriber, callback, user, options) : CUPTI_ERROR_NOT_INITIALIZED;
}

int exported_register_buffers(void *request, void *done)
{
    __typeof__(&exported_register_buffers) real =
        take_over(REGISTER_BUFFERS, __builtin_return_address(0));
    return real ? real(request, done) : CUPTI_ERROR_NOT_INITIALIZED;
}
