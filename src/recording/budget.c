#include "recording/budget.h"

#include "recording/format.h"

#include "support/typed.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

/* Leaves zeros for the totals that are not there. */
static int open_totals(const char *prefix, int flags, int64_t totals[SB_FREED_BY_COUNT])
{
    char path[PATH_MAX + sizeof SB_FREED_SUFFIX];
    snprintf(path, sizeof path, "%s" SB_FREED_SUFFIX, prefix);
    memset(totals, 0, SB_FREED_BY_COUNT * sizeof *totals);
    int descriptor = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW, 0600);
    if (descriptor >= 0 && pread(descriptor, totals, SB_FREED_BY_COUNT * sizeof *totals, 0) < 0) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

int64_t sb_freed_bytes(const char *prefix)
{
    int64_t totals[SB_FREED_BY_COUNT];
    int descriptor = open_totals(prefix, O_RDONLY, totals);
    if (descriptor >= 0)
        close(descriptor);
    return (int64_t)((uint64_t)totals[SB_FREED_BY_PACKING] +
                     (uint64_t)totals[SB_FREED_BY_DROPPING]);
}

void sb_freed_add(const char *prefix, enum sb_freed_by by, int64_t bytes)
{
    int64_t totals[SB_FREED_BY_COUNT];
    int descriptor = open_totals(prefix, O_RDWR | O_CREAT, totals);
    if (descriptor < 0)
        return;
    totals[by] += bytes;
    if (pwrite(descriptor, &totals[by], sizeof *totals, (off_t)(by * sizeof *totals)) < 0)
        errno = 0;
    close(descriptor);
}
