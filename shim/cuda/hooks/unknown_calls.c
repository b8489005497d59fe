#include "cuda/hooks/unknown_calls.h"

#include "core/collector.h"
#include "core/log.h"
#include "cuda/hooks/forwarders.h"
#include "cuda/hooks/hooks.h"

#include <string.h>

#define MAX_NOTED 64
#define NAME_BYTES 80

/* The words of unhooked_calls.txt, each after a space. */
static const char unhooked[] =
#include "unhooked_calls.h"
    ;

/* Without a lock, because a forked child may make such calls too. */
static struct {
    char name[NAME_BYTES];
    atomic_bool named;
    atomic_bool unreported;
} noted[MAX_NOTED];
static atomic_uint noted_count;

/* Some may have come before there was a recording. */
static void write_notes(void)
{
    for (unsigned i = 0; sb_log_is_open && i < noted_count && i < MAX_NOTED; i++)
        if (atomic_exchange(&noted[i].unreported, false))
            sb_log_note(SB_NOTE_PASSED_THROUGH, 0, noted[i].name);
}

void sb_note_unknown_call(const char *name)
{
    for (unsigned i = 0; i < noted_count && i < MAX_NOTED; i++)
        if (noted[i].named && strncmp(noted[i].name, name, NAME_BYTES - 1) == 0)
            return;
    unsigned index = noted_count < MAX_NOTED ? noted_count++ : MAX_NOTED;
    if (index >= MAX_NOTED)
        return;
    memcpy(noted[index].name, name, strnlen(name, NAME_BYTES - 1));
    noted[index].named = true;
    noted[index].unreported = true;
    write_notes();
}

/* A call that needs no hook needs none in a later ABI either. */
static bool needs_no_hook(const char *name)
{
    char word[NAME_BYTES] = " ";
    size_t bytes = strcspn(name, "_");
    if (bytes + sizeof " :" > sizeof word)
        return false;
    memcpy(word + 1, name, bytes);
    word[1 + bytes] = ':';
    return strstr(unhooked, word) && !sb_hook_named(name, INT32_MAX);
}

void *sb_watch_if_unknown(const char *name, void *function)
{
    if (needs_no_hook(name))
        return NULL;
    void *forwarder = sb_forwarder_make(name, function, sb_note_unknown_call);
    if (!forwarder)
        sb_note_unknown_call(name);
    return forwarder;
}

const struct sb_collector sb_unknown_calls_collector = {
    .start = write_notes,
};
