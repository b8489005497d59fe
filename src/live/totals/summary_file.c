#include "live/totals/summary_file.h"

#include "recording/budget.h"
#include "recording/format.h"
#include "report/json/load.h"
#include "report/report.h"
#include "support/files/own_file.h"
#include "support/files/regular_file.h"
#include "support/text.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

/* The first member tells a summary from a report that the user saved, and from another run's. */
#define MARK "{\"summary_of\": \""
#define PACKED_MARK "\", \"packed\": true}\n"
#define START_BYTES 128

#define COMPRESSION_LEVEL 6

static const char *random_part(const char *prefix)
{
    const char *dash = strrchr(sb_file_name(prefix), '-');
    return dash ? dash + 1 : "";
}

/* Returns the prefix of the process that the file names, or NULL. */
static const char *summed_process(int descriptor, const struct sb_folder *listing, bool *is_packed)
{
    char start[START_BYTES];
    sb_read_start(descriptor, start, sizeof start);
    const char *name = sb_after(start, MARK);
    SB_EACH (files, listing->processes) {
        const char *rest = name ? sb_after(name, random_part(files->prefix)) : NULL;
        if (rest && *rest == '"') {
            *is_packed = strcmp(rest, PACKED_MARK) == 0 &&
                         lseek(descriptor, 0, SEEK_END) == (off_t)strlen(start);
            return files->prefix;
        }
    }
    return NULL;
}

static bool is_summary(int descriptor, const void *listing)
{
    return summed_process(descriptor, listing, &(bool){false});
}

static ssize_t append_while_readable(void *json, const char *text, size_t bytes)
{
    if (((sb_bytes *)json)->count + bytes > SB_MAX_REPORT_BYTES - START_BYTES)
        return 0;
    sb_bytes_append(json, text, bytes);
    return (ssize_t)bytes;
}

static sb_bytes compress(const sb_bytes *json)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (!context)
        sb_out_of_memory();
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    sb_bytes packed = {.capacity = ZSTD_compressBound(json->count)};
    packed.items = sb_allocate(packed.capacity);
    packed.count = ZSTD_compress2(context, packed.items, packed.capacity, json->items, json->count);
    if (ZSTD_isError(packed.count))
        sb_out_of_memory();
    ZSTD_freeCCtx(context);
    return packed;
}

/* Returns false if it is too large to be read back. */
static bool render(const struct sb_result *result, sb_bytes *report)
{
    FILE *stream =
        fopencookie(report, "w", (cookie_io_functions_t){.write = append_while_readable});
    if (!stream)
        sb_out_of_memory();
    sb_report_json(result, &(struct sb_report_options){0}, stream);
    bool is_cut = ferror(stream);
    return fclose(stream) == 0 && !is_cut;
}

static char *packed_path(const char *prefix)
{
    return sb_format("%s" SB_PACKED_SUMMARY_SUFFIX, prefix);
}

static bool is_summary_of(int descriptor, const void *prefix)
{
    struct sb_process_files only = {.prefix = (char *)prefix};
    return is_summary(descriptor, &(struct sb_folder){.processes = {&only, 1, 1}});
}

static void write_files(const char *folder, const char *prefix, sb_bytes json, sb_bytes packed)
{
    char *path = packed_path(prefix);
    if (!packed.count || sb_replace_file(path, packed.items, packed.count) == 0)
        sb_own_file_save(&(struct sb_own_file){folder, SB_SUMMARY_NAME, is_summary_of, prefix},
                         json.items, json.count);
    free(path);
}

void sb_summary_save(const struct sb_result *result, const char *folder, const char *prefix,
                     uint64_t room_bytes)
{
    sb_bytes report = {0}, json = {0}, packed = {0};
    if (render(result, &report)) {
        bool is_large = sb_disk_bytes(report.count + START_BYTES) > room_bytes;
        char *start = sb_format(MARK "%s%s", random_part(prefix), is_large ? PACKED_MARK : "\", ");
        sb_bytes_append(&json, start, strlen(start));
        free(start);
        if (is_large)
            packed = compress(&report);
        else
            sb_bytes_append(&json, report.items + strlen("{"), report.count - strlen("{"));
        if (sb_disk_bytes(json.count) + sb_disk_bytes(packed.count) <= room_bytes)
            write_files(folder, prefix, json, packed);
    }
    free(report.items);
    free(json.items);
    free(packed.items);
}

/* Returns the text, or NULL. */
static char *decompress(int descriptor)
{
    struct stat file;
    if (fstat(descriptor, &file) < 0 || file.st_size > SB_MAX_REPORT_BYTES)
        return NULL;
    size_t packed_bytes = (size_t)file.st_size;
    char *packed = sb_allocate(packed_bytes + 1);
    sb_read_start(descriptor, packed, packed_bytes + 1);
    unsigned long long bytes = ZSTD_getFrameContentSize(packed, packed_bytes);
    char *text = bytes <= SB_MAX_REPORT_BYTES ? sb_allocate(bytes + 1) : NULL;
    if (text && ZSTD_decompress(text, bytes, packed, packed_bytes) != bytes) {
        free(text);
        text = NULL;
    }
    free(packed);
    return text;
}

static int read_packed(const char *prefix, struct sb_result **out, struct sb_error *error)
{
    char *path = packed_path(prefix);
    int descriptor = sb_open_regular_file(path);
    char *text = descriptor < 0 ? NULL : decompress(descriptor);
    if (descriptor >= 0)
        close(descriptor);
    int status = text ? sb_json_load_text(text, path, out, error)
                      : sb_fail(error, EBADMSG, "%s is missing or damaged", path);
    free(path);
    return status;
}

static bool covers(const struct sb_result *result, const struct sb_process_files *files)
{
    bool is_covered = false;
    SB_EACH (process, result->processes) {
        char *name = sb_format("%s-%u-", process->host, process->pid);
        is_covered |= sb_starts_with(sb_file_name(files->prefix), name) &&
                      process->covered_ns == process->wall_ns;
        free(name);
    }
    return is_covered;
}

/* In a recording of format 1 the summary has no mark. It is a report on whole runs of the very
 * processes that lost detail. */
static int read_unmarked(const char *folder, const struct sb_folder *listing,
                         struct sb_result **out)
{
    char *path = sb_format("%s/" SB_SUMMARY_NAME, folder);
    struct sb_result *result = NULL;
    bool fits = sb_is_regular_file(path) && sb_json_load(path, &result, &(struct sb_error){0}) == 0;
    free(path);
    SB_EACH (files, listing->processes)
        fits = fits && (!sb_has_checkpoint(files) || covers(result, files));
    if (fits)
        *out = result;
    else
        sb_result_free(result);
    return fits ? 0 : -ENOENT;
}

int sb_summary_read(const char *folder, const struct sb_folder *listing, struct sb_result **out,
                    struct sb_error *error)
{
    char *path =
        sb_own_file_find(&(struct sb_own_file){folder, SB_SUMMARY_NAME, is_summary, listing});
    if (!path)
        return read_unmarked(folder, listing, out);
    bool is_packed = false;
    int descriptor = sb_open_regular_file(path);
    const char *prefix = summed_process(descriptor, listing, &is_packed);
    if (descriptor >= 0)
        close(descriptor);
    int status = is_packed ? read_packed(prefix, out, error) : sb_json_load(path, out, error);
    free(path);
    return status;
}
