#include "command_line/shell.h"

#include <stdlib.h>
#include <string.h>

#define PLAIN "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ/._-+,:@%="

size_t sb_printable_ascii_bytes(const char *text)
{
    return *text >= ' ' && *text <= '~';
}

/* The bytes of the character at `text`; 0 if it is not printable, or goes on past `end`. */
static size_t printable_bytes(const char *text, const char *end, sb_printable_test *test)
{
    size_t bytes = test(text);
    return bytes <= (size_t)(end - text) ? bytes : 0;
}

static bool is_all_printable(const char *text, const char *end, sb_printable_test *test)
{
    for (size_t bytes = 1; bytes && text < end; text += bytes)
        bytes = printable_bytes(text, end, test);
    return text == end;
}

static void write_in_quotes(FILE *out, const char *text, const char *end)
{
    fputc('\'', out);
    for (; text < end; text++)
        if (*text == '\'')
            fputs("'\\''", out);
        else
            fputc(*text, out);
    fputc('\'', out);
}

/* Not $'...', which dash lacks. Within the double quotes, bash may expand a ! from its history. */
static void write_through_printf(FILE *out, const char *start, const char *end,
                                 sb_printable_test *test)
{
    fputs("\"$(printf '", out);
    for (const char *at = start; at < end;) {
        size_t bytes = printable_bytes(at, end, test);
        if (*at == '\n')
            fputs("\\n", out);
        else if (*at == '%' || *at == '\\')
            fprintf(out, "%c%c", *at, *at);
        else if (!bytes || *at == '\'' || *at == '!' || (*at == '-' && at == start))
            fprintf(out, "\\%03o", (unsigned char)*at);
        else
            fwrite(at, 1, bytes, out);
        at += bytes ? bytes : 1;
    }
    fputs("')\"", out);
}

bool sb_shell_write(FILE *out, const char *text, size_t bytes, sb_printable_test *test)
{
    size_t newlines = 0;
    while (newlines < bytes && text[bytes - newlines - 1] == '\n')
        newlines++;
    const char *end = text + bytes - newlines;
    /* zsh takes =name for a program's path. */
    if (bytes && *text != '=' && strspn(text, PLAIN) >= bytes)
        fwrite(text, 1, bytes, out);
    else if (is_all_printable(text, end, test))
        write_in_quotes(out, text, end);
    else
        write_through_printf(out, text, end, test);
    for (size_t i = 0; i < newlines; i++)
        fputs("\"${nl%.}\"", out);
    return newlines;
}

char *sb_shell_folder(const char *path, sb_printable_test *test)
{
    size_t bytes = strlen(path);
    char *operand = NULL;
    if (asprintf(&operand, "%s%s%s", *path == '-' ? "./" : "", path,
                 bytes && path[bytes - 1] == '\n' ? "/" : "") < 0)
        return NULL;
    char *word = NULL;
    FILE *out = open_memstream(&word, &bytes);
    if (out) {
        sb_shell_write(out, operand, strlen(operand), test);
        fclose(out);
    }
    free(operand);
    return word;
}
