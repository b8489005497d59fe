#include "cli/common/saved_report.h"

#include "cli/common/messages.h"
#include "cli/common/output.h"
#include "support/files/own_file.h"
#include "support/times.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* A report has no mark of its own, and one that the user has edited is no longer ours. */
#define RECEIPT_NAME ".stallblame-receipt"
#define RECEIPT_START "stallblame saved a report"
#define RECEIPT_FORMAT RECEIPT_START " of run %" PRIx64 ": %zu bytes, CRC %lx\n"
#define RECEIPT_BYTES 128

struct receipt {
    uint64_t run_id;
    size_t bytes;
    unsigned long checksum;
};

static char *render(const struct sb_result *result, struct sb_report_options options, size_t *bytes)
{
    char *text = NULL;
    FILE *memory = sb_open_memory(&text, bytes);
    sb_report_text(result, &options, memory);
    sb_close_memory(memory);
    return text;
}

static void print(const struct sb_result *result, struct sb_report_options options,
                  const char *folder, int save_status)
{
    sb_print_report(sb_report_text, result, options, stderr, &(struct sb_error){0});
    if (save_status < 0)
        sb_say("cannot write %s/" SB_REPORT_NAME ": %s", folder, strerror(-save_status));
}

void sb_announce_report(const struct sb_result *result, struct sb_report_options options,
                        const char *folder)
{
    char *word = sb_shell_word(folder);
    options.folder = word;
    size_t bytes = 0;
    char *text = render(result, options, &bytes);
    struct sb_own_file file = {.folder = folder, .name = SB_REPORT_NAME};
    print(result, options, folder, sb_own_file_save(&file, text, bytes));
    free(text);
    free(word);
}

static bool read_receipt(int descriptor, const void *receipt)
{
    struct receipt *out = *(struct receipt *const *)receipt;
    char text[RECEIPT_BYTES];
    sb_read_start(descriptor, text, sizeof text);
    return sscanf(text, RECEIPT_FORMAT, &out->run_id, &out->bytes, &out->checksum) == 3;
}

static bool fits_receipt(int descriptor, const void *data)
{
    const struct receipt *receipt = data;
    unsigned char block[BUFSIZ];
    unsigned long checksum = 0;
    size_t bytes = 0;
    for (ssize_t got; bytes <= receipt->bytes && (got = read(descriptor, block, sizeof block)) > 0;
         bytes += (size_t)got)
        checksum = crc32_z(checksum, block, (size_t)got);
    return bytes && bytes == receipt->bytes && checksum == receipt->checksum;
}

static int set_aside(const char *path, const char *folder)
{
    int status = -EEXIST;
    for (unsigned number = 1; status == -EEXIST; number++) {
        char *other = sb_format("%s/report-%u.txt", folder, number);
        status = sb_rename_if_free(path, other);
        free(other);
    }
    return status;
}

bool sb_announce_latest_report(const struct sb_result *result, const char *folder, uint64_t run_id)
{
    struct receipt last = {0};
    struct sb_own_file receipt = {folder, RECEIPT_NAME, read_receipt, &(struct receipt *){&last}};
    free(sb_own_file_find(&receipt));
    struct sb_own_file report = {folder, SB_REPORT_NAME, fits_receipt, &last};
    char *last_path = sb_own_file_find(&report);

    char *word = sb_shell_word(folder);
    struct sb_report_options options = {.folder = word};
    size_t bytes = 0;
    char *text = render(result, options, &bytes);
    unsigned long checksum = crc32_z(0, (unsigned char *)text, bytes);
    bool is_new =
        !last_path || last.run_id != run_id || last.bytes != bytes || last.checksum != checksum;
    if (is_new) {
        int status = last_path && last.run_id != run_id ? set_aside(last_path, folder) : 0;
        status = status ? status : sb_own_file_save(&report, text, bytes);
        char *line = sb_format(RECEIPT_FORMAT, run_id, bytes, checksum);
        status = status ? status : sb_own_file_save(&receipt, line, strlen(line));
        free(line);
        print(result, options, folder, status);
    }
    free(text);
    free(word);
    free(last_path);
    return is_new;
}

static bool is_recent(int descriptor, const void *unix_ns)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 &&
           (uint64_t)status.st_mtim.tv_sec * SB_SECOND + (uint64_t)status.st_mtim.tv_nsec >=
               *(const uint64_t *)unix_ns;
}

bool sb_was_reported_since(const char *folder, uint64_t unix_ns)
{
    char *path =
        sb_own_file_find(&(struct sb_own_file){folder, SB_REPORT_NAME, is_recent, &unix_ns});
    bool was_reported = path;
    free(path);
    return was_reported;
}
