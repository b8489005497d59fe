#include "recording/budget.h"

#include "recording/format.h"
#include "support/typed.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define GREATEST_MAX_BYTES 0x1p62

bool sb_parse_max_size(const char *text, uint64_t *bytes)
{
    static const struct sb_unit units[] = {
        {"b byte bytes", 1},
        {"k kb kbyte kbytes kilobyte kilobytes", 1e3},
        {"m mb meg megs mbyte mbytes megabyte megabytes", 1e6},
        {"g gb gig gigs gbyte gbytes gigabyte gigabytes", 1e9},
        {"t tb tbyte tbytes terabyte terabytes", 1e12},
        {"ki kib kibibyte kibibytes", 0x1p10},
        {"mi mib mebibyte mebibytes", 0x1p20},
        {"gi gib gibibyte gibibytes", 0x1p30},
        {"ti tib tebibyte tebibytes", 0x1p40},
    };
    double number = 0;
    if (sb_take_number(&text, &number) != SB_READ_WELL)
        return false;
    const struct sb_unit *unit = sb_take_unit(&text, units, sizeof units / sizeof *units);
    number *= unit ? unit->size : 1;
    bool is_usable = !*text && number >= SB_LEAST_MAX_BYTES && number <= GREATEST_MAX_BYTES;
    if (is_usable)
        *bytes = (uint64_t)number;
    return is_usable;
}

bool sb_max_size_setting(uint64_t *bytes)
{
    const char *text = getenv(SB_MAX_SIZE_VARIABLE);
    *bytes = SB_DEFAULT_MAX_BYTES;
    return !text || !*sb_skip_blanks(text) || sb_parse_max_size(text, bytes);
}

/* Unsigned, so that the sums wrap: a file can hold anything. */
struct ledger {
    uint64_t freed[SB_FREED_BY_COUNT];
    uint64_t held[SB_HELD_FOR_COUNT];
};

/* Leaves zeros for the entries that are not there. */
static int open_ledger(const char *prefix, int flags, struct ledger *ledger)
{
    char path[PATH_MAX + sizeof SB_FREED_SUFFIX];
    snprintf(path, sizeof path, "%s" SB_FREED_SUFFIX, prefix);
    *ledger = (struct ledger){0};
    int descriptor = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW, 0600);
    if (descriptor >= 0 && pread(descriptor, ledger, sizeof *ledger, 0) < 0) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

static struct ledger read_ledger(const char *prefix)
{
    struct ledger ledger;
    int descriptor = open_ledger(prefix, O_RDONLY, &ledger);
    if (descriptor >= 0)
        close(descriptor);
    return ledger;
}

/* Only the one entry, since each has a writer of its own. */
static void store_and_close(int descriptor, const struct ledger *ledger, const uint64_t *entry)
{
    if (descriptor < 0)
        return;
    if (pwrite(descriptor, entry, sizeof *entry, (const char *)entry - (const char *)ledger) < 0)
        errno = 0;
    close(descriptor);
}

int64_t sb_freed_bytes(const char *prefix)
{
    struct ledger ledger = read_ledger(prefix);
    return (int64_t)(ledger.freed[SB_FREED_BY_PACKING] + ledger.freed[SB_FREED_BY_DROPPING] -
                     ledger.held[SB_HELD_FOR_TOTALS] - ledger.held[SB_HELD_FOR_CHECKPOINT]);
}

void sb_freed_add(const char *prefix, enum sb_freed_by by, int64_t bytes)
{
    struct ledger ledger;
    int descriptor = open_ledger(prefix, O_RDWR | O_CREAT, &ledger);
    ledger.freed[by] += (uint64_t)bytes;
    store_and_close(descriptor, &ledger, &ledger.freed[by]);
}

void sb_held_set(const char *prefix, enum sb_held_for purpose, uint64_t bytes)
{
    struct ledger ledger;
    int descriptor = open_ledger(prefix, O_RDWR | O_CREAT, &ledger);
    ledger.held[purpose] = bytes;
    store_and_close(descriptor, &ledger, &ledger.held[purpose]);
}
