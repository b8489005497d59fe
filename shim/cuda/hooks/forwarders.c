#include "cuda/hooks/forwarders.h"

#include "core/base.h"

#include <errno.h>
#include <string.h>

#define NAME_BYTES 80

/* Shared with trampolines.S. */
extern char sb_forwarder_entries[];
__attribute__((used)) void *sb_forwarder_called(unsigned index);

/* Without a lock, because a forked child may look things up too. Threads that race make two. */
static struct {
    void *_Atomic target; /* stored last */
    sb_forwarder_listener *listener;
    char name[NAME_BYTES];
} forwarders[SB_FORWARDER_COUNT];
static atomic_uint count;

void *sb_forwarder_find(const char *name, const void *target)
{
    for (size_t i = 0; i < count && i < SB_FORWARDER_COUNT; i++)
        if (forwarders[i].target == target &&
            strncmp(forwarders[i].name, name, NAME_BYTES - 1) == 0)
            return sb_forwarder_entries + i * SB_FORWARDER_BYTES;
    return NULL;
}

void *sb_forwarder_make(const char *name, void *target, sb_forwarder_listener *listener)
{
    void *known = sb_forwarder_find(name, target);
    if (known)
        return known;
    size_t index = count < SB_FORWARDER_COUNT ? count++ : SB_FORWARDER_COUNT;
    if (index >= SB_FORWARDER_COUNT)
        return NULL;
    memcpy(forwarders[index].name, name, strnlen(name, NAME_BYTES - 1));
    forwarders[index].listener = listener;
    forwarders[index].target = target;
    return sb_forwarder_entries + index * SB_FORWARDER_BYTES;
}

void *sb_forwarder_target(const void *forwarder)
{
    size_t index = ((uintptr_t)forwarder - (uintptr_t)sb_forwarder_entries) / SB_FORWARDER_BYTES;
    return index < SB_FORWARDER_COUNT ? forwarders[index].target : NULL;
}

void *sb_forwarder_called(unsigned index)
{
    int saved_errno = errno;
    void *target = forwarders[index].target;
    forwarders[index].listener(forwarders[index].name);
    errno = saved_errno;
    return target;
}
