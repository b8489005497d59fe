#include "symbols/sources/source_file.h"

#include "support/files/regular_file.h"

#include <md5.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_FILE_BYTES (8 << 20)
#define MAX_ENDING_NAMES 16

/* Some files of /proc never end, so this reads no more than the stated size. */
static bool read_whole(int descriptor, struct sb_source_file *file)
{
    if (fstat(descriptor, &file->status) != 0 || file->status.st_size > MAX_FILE_BYTES)
        return false;
    size_t size = (size_t)file->status.st_size;
    file->text = sb_allocate(size + 1);
    for (ssize_t more; file->bytes < size &&
                       (more = read(descriptor, file->text + file->bytes, size - file->bytes)) > 0;)
        file->bytes += (size_t)more;
    return file->bytes == size && fstat(descriptor, &file->status) == 0;
}

bool sb_source_file_read(const char *path, struct sb_source_file *file)
{
    *file = (struct sb_source_file){0};
    int descriptor = sb_open_regular_file(path);
    if (descriptor < 0)
        return false;
    bool is_read = read_whole(descriptor, file);
    close(descriptor);
    if (is_read) {
        MD5Data((const uint8_t *)file->text, file->bytes, file->md5);
    } else {
        free(file->text);
        *file = (struct sb_source_file){0};
    }
    return is_read;
}

size_t sb_source_file_next_line(const struct sb_source_file *file, const char **at)
{
    const char *file_end = file->text + file->bytes;
    const char *start = *at;
    const char *end = start;
    while (end < file_end && *end != '\n' && *end != '\r')
        end++;
    *at = end + (end < file_end) + (end[0] == '\r' && end[1] == '\n');
    return (size_t)(end - start);
}

void sb_add_moved_paths(sb_paths *paths, struct sb_string_pool *strings, const char *folder,
                        const char *path)
{
    size_t names = 0;
    for (const char *at = path; *at; at++)
        names += *at == '/';
    for (const char *ending = path; ending; names--) {
        if (*ending != '/' && names < MAX_ENDING_NAMES) {
            char *moved = sb_format("%s/%s", folder, ending);
            if (sb_is_regular_file(moved))
                *SB_APPEND(*paths) = sb_intern(strings, moved);
            free(moved);
        }
        const char *slash = strchr(ending, '/');
        ending = slash ? slash + 1 : NULL;
    }
}
