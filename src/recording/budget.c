#include "recording/budget.h"

#include "recording/format.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GREATEST_MAX_BYTES 0x1p62

/* strtod would follow the program's locale. */
static double take_decimal(const char **text)
{
    double number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number * 10 + (**text - '0');
    double divisor = 1;
    if (**text == '.')
        for (++*text; **text >= '0' && **text <= '9'; ++*text) {
            number = number * 10 + (**text - '0');
            divisor *= 10;
        }
    return number / divisor;
}

bool sb_parse_max_size(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "kKmMgGtT";
    double number = take_decimal(&text);
    const char *prefix = *text ? strchr(prefixes, *text) : NULL;
    if (prefix) {
        bool is_binary = *++text == 'i';
        text += is_binary;
        for (long power = (prefix - prefixes) / 2; power >= 0; power--)
            number *= is_binary ? 1024 : 1000;
    }
    text += *text == 'B' || *text == 'b';
    bool is_usable = !*text && number >= SB_LEAST_MAX_BYTES && number <= GREATEST_MAX_BYTES;
    if (is_usable)
        *bytes = (uint64_t)number;
    return is_usable;
}

bool sb_max_size_setting(uint64_t *bytes)
{
    const char *text = getenv(SB_MAX_SIZE_VARIABLE);
    *bytes = SB_DEFAULT_MAX_BYTES;
    return !text || !*text || sb_parse_max_size(text, bytes);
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
