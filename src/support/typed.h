/* Numbers, units and words as people type them. It uses libc alone and ignores the locale, since
 * the shim reads its variables with it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum sb_reading {
    SB_READ_NOTHING,
    SB_READ_WELL,
    SB_READ_AMBIGUOUS, /* 1,500 is 1.5 in much of the world, and 1500 in the rest */
};

struct sb_unit {
    const char *names; /* in lower case, with single spaces between them */
    double size;
};

/* Past any blanks, and the quotes that a file of variables can leave around a value. */
const char *sb_skip_blanks(const char *text);

/* These two move *text past what they read, and the blanks around it. The number has no sign. */
enum sb_reading sb_take_number(const char **text, double *number);
const struct sb_unit *sb_take_unit(const char **text, const struct sb_unit *units, size_t count);

/* Whether the text is one of the names, in any case. */
bool sb_is_typed_as(const char *text, const char *names);

#define SB_SWITCH_ADVICE "1 or 0 (or true, yes, on; false, no, off)"

/* Leaves *is_on alone if the variable is unset or empty, and returns false if it is unreadable. */
bool sb_read_switch(const char *variable, bool *is_on);

/* Reads a switch's value, which is NULL if it is unset, as sb_read_switch would. */
bool sb_parse_switch(const char *text, bool *is_on);
