#include "symbols/sources/native_source.h"

#include "support/text.h"
#include "support/times.h"
#include "symbols/elf/elf_file.h"
#include "symbols/sources/source_file.h"

#include <unistd.h>

/* The output of md5sum, which anyone may add to a binary whose compiler gives no digests. */
#define DIGESTS_SECTION ".source_md5"
#define MD5_DIGITS (SB_MD5_TEXT_BYTES - 1)

#define MAX_FOLDERS_UP 8
#define MAX_DECLARATIONS 500
#define LINKING_NS (2 * SB_SECOND)

/* The digest of the longest listed path that `file` ends with. */
static const char *listed_md5(struct sb_module *module, Elf_Scn *section, const char *file)
{
    const Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !data->d_buf)
        return NULL;
    char *list = memcpy(sb_allocate(data->d_size + 1), data->d_buf, data->d_size);
    const char *md5 = NULL;
    size_t longest = 0;
    for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
        if (strspn(line, "0123456789abcdef") != MD5_DIGITS || strlen(line) <= MD5_DIGITS + 2)
            continue;
        const char *path = line + MD5_DIGITS + 2;
        path += sb_starts_with(path, "./") ? 2 : 0;
        size_t bytes = strlen(path);
        if (bytes > longest && sb_ends_with(file, path) &&
            (bytes == strlen(file) || file[strlen(file) - bytes - 1] == '/')) {
            md5 = sb_intern_bytes(module->strings, line, MD5_DIGITS);
            longest = bytes;
        }
    }
    free(list);
    return md5;
}

/* A tree that was moved as a whole has the file in a folder above the binary. */
static sb_paths find_candidates(struct sb_module *module, const char *file)
{
    sb_paths paths = {0};
    if (access(file, F_OK) == 0) {
        *SB_APPEND(paths) = file;
        return paths;
    }
    char *folder = sb_duplicate(module->key.path);
    char *slash = NULL;
    for (int up = 0; up < MAX_FOLDERS_UP && (slash = strrchr(folder, '/')); up++) {
        *slash = '\0';
        sb_add_moved_paths(&paths, module->strings, folder, file);
    }
    free(folder);
    return paths;
}

static bool is_older(const struct stat *source, const struct stat *binary)
{
    uint64_t written_ns = sb_timespec_ns(source->st_mtim);
    uint64_t built_ns = sb_timespec_ns(binary->st_mtim);
    /* Archives keep whole seconds. */
    if (written_ns > built_ns || (written_ns == built_ns && binary->st_mtim.tv_nsec))
        return false;
    /* An old version that is put back keeps its old time, but not its time of change. That says
     * nothing if the binary too was unpacked or moved since, as in a container's image. */
    return sb_timespec_ns(binary->st_ctim) > built_ns + LINKING_NS ||
           sb_timespec_ns(source->st_ctim) < sb_timespec_ns(binary->st_ctim);
}

static bool has_word(const char *text, size_t bytes, const char *word, size_t word_bytes)
{
    const char *end = text + bytes;
    for (const char *at = text; (at = memmem(at, (size_t)(end - at), word, word_bytes)); at++)
        if (sb_identifier_bytes(at) == word_bytes && (at == text || !sb_identifier_bytes(at - 1)))
            return true;
    return false;
}

/* Times mislead once a binary is copied; then an edit shows by the names that it has moved. A name
 * that the file lacks altogether is a macro's work, as may be one variable out of place. */
static bool declares(const struct sb_source_file *file, const sb_declarations *declarations)
{
    SB_LIST(const char *) starts = {0};
    for (const char *at = file->text; at < file->text + file->bytes;) {
        *SB_APPEND(starts) = at;
        sb_source_file_next_line(file, &at);
    }
    size_t in_place = 0;
    size_t misplaced = 0;
    for (size_t i = 0; i < declarations->count && i < MAX_DECLARATIONS; i++) {
        const struct sb_declaration *each = &declarations->items[i];
        size_t name_bytes = sb_identifier_bytes(each->name);
        const char *line = each->line <= starts.count ? starts.items[each->line - 1] : NULL;
        if (line && has_word(line, strcspn(line, "\r\n"), each->name, name_bytes))
            in_place++;
        else if (!line || has_word(file->text, file->bytes, each->name, name_bytes))
            misplaced += each->is_function || !line ? 2 : 1;
    }
    free(starts.items);
    return misplaced < 2 && (in_place || !declarations->count);
}

/* Without a build id, only its age tells that this is the binary that ran. */
static bool stat_binary(const struct sb_module *module, uint64_t start_unix_ns, struct stat *status)
{
    return module->binary && stat(module->key.path, status) == 0 &&
           (module->key.build_id_bytes || sb_timespec_ns(status->st_ctim) < start_unix_ns);
}

/* Asks the binary for the digest. Returns whether the file is worth looking for. */
static bool ask_binary(struct sb_module *module, uint64_t address, bool has_binary,
                       struct sb_source_digest *digest)
{
    if (!has_binary && !module->key.build_id_bytes)
        return false;
    Elf_Scn *listed = sb_elf_section(module->binary, DIGESTS_SECTION);
    digest->md5 = sb_debug_info_md5(module->debug_info, address, digest->file);
    if (!digest->md5 && listed)
        digest->md5 = listed_md5(module, listed, digest->file);
    return digest->md5 || (has_binary && !listed);
}

void sb_find_native_source(struct sb_module *module, uint64_t address, uint64_t start_unix_ns,
                           struct sb_source_digest *digest)
{
    struct stat binary = {0};
    if (!digest->md5 &&
        (!sb_module_debug_info(module) ||
         !ask_binary(module, address, stat_binary(module, start_unix_ns, &binary), digest)))
        return;
    sb_declarations declarations = {0};
    if (!digest->md5)
        sb_debug_info_declarations(module->debug_info, address, digest->file, &declarations);
    sb_paths paths = find_candidates(module, digest->file);
    SB_EACH (path, paths) {
        struct sb_source_file source;
        if (digest->path || !sb_source_file_read(*path, &source))
            continue;
        if (digest->md5 ? strcmp(digest->md5, source.md5) == 0
                        : is_older(&source.status, &binary) && declares(&source, &declarations)) {
            digest->md5 = sb_intern(module->strings, source.md5);
            digest->path = *path;
        }
        free(source.text);
    }
    free(paths.items);
    free(declarations.items);
}
