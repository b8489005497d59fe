#include "cupti/rivals.h"

#include "cupti/library.h"
#include "cupti/source.h"
#include "driver.h"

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

bool sb_cupti_export_leads_nowhere(const char *symbol)
{
    if (strcmp(symbol, SUBSCRIBE) && strcmp(symbol, SUBSCRIBE "_v2") &&
        strcmp(symbol, REGISTER_BUFFERS))
        return false;
    int saved_errno = errno;
    void *library = sb_cupti_already_loaded();
    bool is_there = library && sb_find_symbol(library, symbol);
    errno = saved_errno;
    return !is_there;
}

static void *take_over(const char *symbol, const void *caller)
{
    int saved_errno = errno;
    sb_cupti_give_way();
    void *found = sb_find_hidden_by_us(symbol, caller);
    void *library = found ? NULL : sb_cupti_already_loaded();
    if (library)
        found = sb_find_symbol(library, symbol);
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
