#include "cli/common/messages.h"

#include "command_line/shell.h"
#include "support/memory.h"
#include "support/utf8.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void say(const char *format, va_list arguments)
{
    char *text = sb_vformat(format, arguments);
    char *line = sb_printable(text);
    fprintf(stderr, "stallblame: %s\n", line);
    free(line);
    free(text);
}

void sb_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

int sb_refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    return SB_EXIT_BAD_INPUT;
}

char *sb_shell_word(const char *path)
{
    return sb_allocated(sb_shell_folder(path, sb_printable_bytes));
}
