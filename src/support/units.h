/* Figures as a person reads them. Each is returned by value, for use within one statement. */
#pragma once

#include <stdint.h>

struct sb_figure {
    char text[32];
};

struct sb_figure sb_duration(uint64_t ns);                  /* "2.22 s", "224 ms" */
struct sb_figure sb_size(double bytes);                     /* "4 B", "2.00 MB" */
struct sb_figure sb_number(uint64_t count);                 /* "20,000,000" */
struct sb_figure sb_percent(uint64_t part, uint64_t whole); /* "62%", "99.9%" */

/* The ending that a plain noun takes after this count. */
static inline const char *sb_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
