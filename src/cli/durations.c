#include "cli/durations.h"

#include "support/memory.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* A recording's times are below this. */
#define MAX_DURATION_NS 0x1p62

int sb_parse_duration(const char *flag, const char *text, uint64_t *out_ns, struct sb_error *error)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}};

    char *unit = NULL;
    double number = strtod(text, &unit);
    bool plain_decimal = unit > text && unit == text + strspn(text, "0123456789.");
    for (size_t i = 0; plain_decimal && i < SB_LENGTH(units); i++) {
        bool bare_zero = number == 0 && !*unit;
        if (!bare_zero && strcmp(unit, units[i].name) != 0)
            continue;
        if (number * units[i].ns >= MAX_DURATION_NS)
            return sb_fail(error, ERANGE, "%s %s is longer than any recording", flag, text);
        *out_ns = (uint64_t)(number * units[i].ns);
        return 0;
    }
    return sb_fail(error, EINVAL,
                   "%s needs a time such as 1.5s, in ns, us, ms, s, m or h, not '%s'", flag, text);
}

int sb_parse_seconds(const char *flag, const char *text, uint64_t *out_ns, struct sb_error *error)
{
    char *with_unit = sb_format("%s%s", text, text[strspn(text, "0123456789.")] ? "" : "s");
    int status = sb_parse_duration(flag, with_unit, out_ns, error);
    free(with_unit);
    if (status < 0 || *out_ns == 0)
        return sb_fail(error, EINVAL, "%s needs seconds above 0, or a time such as 5m, not '%s'",
                       flag, text);
    return 0;
}
