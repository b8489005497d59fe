#include "support/error.h"

#include <stdarg.h>
#include <stdio.h>

int sb_fail(struct sb_error *error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return -code;
}
