#include "support/files/text_file.h"

#include "support/memory.h"
#include "support/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UTF8_MARK "\xef\xbb\xbf"

/* Stops a little past max_bytes. Returns 0 or an errno; the caller frees *text either way. */
static int read_bytes(const char *path, size_t max_bytes, char **text, size_t *bytes)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return errno;
    FILE *copy = sb_open_memory(text, bytes);
    char block[BUFSIZ];
    for (size_t total = 0, got; total <= max_bytes && (got = fread(block, 1, sizeof block, file));
         total += got)
        if (fwrite(block, 1, got, copy) != got)
            sb_out_of_memory();
    int code = ferror(file) ? errno : 0;
    fclose(file);
    sb_close_memory(copy);
    return code;
}

static bool convert_from_utf16(char **text, size_t *bytes)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    size_t room = 2 * *bytes;
    char *converted = sb_allocate(room + 1), *to = converted, *from = *text;
    bool whole = iconv(converter, &from, bytes, &to, &room) != (size_t)-1;
    iconv_close(converter);
    free(*text);
    *text = converted;
    *bytes = (size_t)(to - converted);
    return whole;
}

static int read_text(const char *path, size_t max_bytes, char **text, struct sb_error *error)
{
    size_t bytes = 0;
    int code = read_bytes(path, max_bytes, text, &bytes);
    if (code || !*text)
        return sb_fail(error, code ? code : EIO, "cannot read %s: %s", path, strerror(code));
    if (bytes > max_bytes)
        return sb_fail(error, EFBIG, "%s is larger than the limit of %zu MiB", path,
                       max_bytes >> 20);
    bool utf16 = sb_starts_with(*text, "\xff\xfe") || sb_starts_with(*text, "\xfe\xff");
    if ((utf16 && !convert_from_utf16(text, &bytes)) || strlen(*text) < bytes)
        return sb_fail(error, EILSEQ,
                       "%s is not text, or is in an encoding that cannot be read; save it as UTF-8",
                       path);
    if (sb_starts_with(*text, UTF8_MARK))
        memmove(*text, *text + strlen(UTF8_MARK), bytes + 1 - strlen(UTF8_MARK));
    return 0;
}

int sb_read_text_file(const char *path, size_t max_bytes, char **out, struct sb_error *error)
{
    char *text = NULL;
    int status = read_text(path, max_bytes, &text, error);
    if (status)
        free(text);
    else
        *out = text;
    return status;
}
