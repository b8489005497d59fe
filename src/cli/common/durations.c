#include "cli/common/durations.h"

#include "cli/common/flags.h"
#include "support/memory.h"
#include "support/typed.h"

#include <errno.h>
#include <math.h>
#include <string.h>

/* A recording's times are below this. */
#define MAX_DURATION_NS 0x1p62

static const struct sb_unit units[] = {
    {"ns nsec nsecs nanos nanosecond nanoseconds", 1},
    {"us \u00b5s \u03bcs usec usecs micros microsecond microseconds", 1e3},
    {"ms msec msecs millis millisecond milliseconds", 1e6},
    {"s sec secs second seconds", 1e9},
    {"m min mins minute minutes", 60e9},
    {"h hr hrs hour hours", 3600e9},
    {"d day days", 86400e9},
};

/* Each part has a smaller unit than the one before it. */
static enum sb_reading read_parts(const char *text, double *ns)
{
    for (double larger = INFINITY; larger == INFINITY || *text;) {
        double number = 0;
        enum sb_reading reading = sb_take_number(&text, &number);
        if (reading != SB_READ_WELL || (number == 0 && !*text))
            return reading;
        const struct sb_unit *unit = sb_take_unit(&text, units, SB_LENGTH(units));
        if (!unit || unit->size >= larger)
            return SB_READ_NOTHING;
        larger = unit->size;
        *ns += number * unit->size;
    }
    return SB_READ_WELL;
}

/* Returns how many fields the colons separate, or 0. */
static unsigned read_clock(const char *text, double *ns)
{
    for (unsigned fields = 1;; fields++, text++) {
        double number = 0;
        if (sb_take_number(&text, &number) != SB_READ_WELL || (fields > 1 && number >= 60))
            return 0;
        *ns = *ns * 60 + number * 1e9;
        if (*text != ':')
            return *text ? 0 : fields;
    }
}

static int parse(const char *flag, const char *text, bool seconds_may_be_bare, uint64_t *out_ns,
                 struct sb_error *error)
{
    double ns = 0;
    unsigned fields = read_clock(text, &ns);
    if (fields == 2)
        return sb_fail(error, EDOM,
                       "%s %s may be hours and minutes, or minutes and seconds; give the units, "
                       "as in 1m30s",
                       flag, text);
    enum sb_reading reading = SB_READ_WELL;
    if (fields != 3 && !(fields == 1 && seconds_may_be_bare)) {
        ns = 0;
        reading = read_parts(text, &ns);
    }
    if (reading == SB_READ_AMBIGUOUS)
        return sb_explain_comma(flag, text, error);
    if (reading == SB_READ_NOTHING)
        return sb_fail(error, EINVAL,
                       "%s needs a time with its unit, such as 50ms, 1.5s, 2min or 1h30m, not '%s'",
                       flag, text);
    if (!(ns < MAX_DURATION_NS))
        return sb_fail(error, ERANGE, "%s %s is longer than any recording", flag, text);
    *out_ns = (uint64_t)ns;
    return 0;
}

int sb_parse_duration(const char *flag, const char *text, uint64_t *out_ns, struct sb_error *error)
{
    return parse(flag, text, false, out_ns, error);
}

int sb_parse_seconds(const char *flag, const char *text, uint64_t *out_ns, struct sb_error *error)
{
    int status = parse(flag, text, true, out_ns, error);
    if (status == -EINVAL || (status == 0 && *out_ns == 0))
        return sb_fail(error, EINVAL, "%s needs seconds above 0, or a time such as 5min, not '%s'",
                       flag, text);
    return status;
}

bool sb_is_duration(const char *text)
{
    return parse("", text, false, &(uint64_t){0}, &(struct sb_error){0}) == 0;
}

bool sb_is_seconds(const char *text)
{
    return parse("", text, true, &(uint64_t){0}, &(struct sb_error){0}) == 0;
}
