#include "cuda/hooks/forwarders.h"

#include "core/base.h"

#include <errno.h>
#include <string.h>

#define NAME_BYTES 80

/* Shared with trampolines.S. */
extern char sb_relay_entries[];
__attribute__((used)) void *sb_relay_called(unsigned index);

/* Without a lock, because a forked child may look things up too. Threads that race make two. */
static struct {
    void *_Atomic target; /* stored last */
    sb_relay_listener *listener;
    char name[NAME_BYTES];
} relays[SB_RELAY_COUNT];
static atomic_uint count;

void *sb_relay_find(const char *name, const void *target)
{
    for (size_t i = 0; i < count && i < SB_RELAY_COUNT; i++)
        if (relays[i].target == target && strncmp(relays[i].name, name, NAME_BYTES - 1) == 0)
            return sb_relay_entries + i * SB_RELAY_BYTES;
    return NULL;
}

void *sb_relay_make(const char *name, void *target, sb_relay_listener *listener)
{
    void *known = sb_relay_find(name, target);
    if (known)
        return known;
    size_t index = count < SB_RELAY_COUNT ? count++ : SB_RELAY_COUNT;
    if (index >= SB_RELAY_COUNT)
        return NULL;
    memcpy(relays[index].name, name, strnlen(name, NAME_BYTES - 1));
    relays[index].listener = listener;
    relays[index].target = target;
    return sb_relay_entries + index * SB_RELAY_BYTES;
}

void *sb_relay_target(const void *relay)
{
    size_t index = ((uintptr_t)relay - (uintptr_t)sb_relay_entries) / SB_RELAY_BYTES;
    return index < SB_RELAY_COUNT ? relays[index].target : NULL;
}

void *sb_relay_called(unsigned index)
{
    int saved_errno = errno;
    void *target = relays[index].target;
    relays[index].listener(relays[index].name);
    errno = saved_errno;
    return target;
}
