#include "support/units.h"

#include "support/memory.h"

#include <inttypes.h>
#include <stdio.h>

struct unit {
    const char *name;
    double size;
};

/* Three digits, in the smallest unit that needs no more. The first unit has no fractions. */
static struct sb_figure scaled(double value, const struct unit *units, size_t unit_count)
{
    size_t index = 0;
    while (index + 1 < unit_count && value / units[index].size >= 999.5)
        index++;
    value /= units[index].size;
    int decimals = index == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    struct sb_figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", decimals, value, units[index].name);
    return figure;
}

struct sb_figure sb_duration(uint64_t ns)
{
    static const struct unit units[] = {{"ns", 1},  {"us", 1e3},   {"ms", 1e6},
                                        {"s", 1e9}, {"min", 60e9}, {"h", 3600e9}};
    return scaled((double)ns, units, SB_LENGTH(units));
}

struct sb_figure sb_size(double bytes)
{
    static const struct unit units[] = {{"B", 1},    {"kB", 1e3},  {"MB", 1e6},
                                        {"GB", 1e9}, {"TB", 1e12}, {"PB", 1e15}};
    return scaled(bytes, units, SB_LENGTH(units));
}

struct sb_figure sb_number(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct sb_figure figure = {""};
    char *end = figure.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return figure;
}

struct sb_figure sb_percent(uint64_t part, uint64_t whole)
{
    double percent = whole ? 100.0 * (double)part / (double)whole : 0;
    /* Rounding must not claim all of it. */
    if (part < whole && percent > 99.9)
        percent = 99.9;
    int decimals = part < whole && part > 0 && (percent > 99 || percent < 1) ? 1 : 0;
    struct sb_figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f%%", decimals, percent);
    return figure;
}
