#include "python/source_file.h"

#include "core/base.h"
#include "core/log.h"
#include "support/times.h"

#include <sys/stat.h>

/* Files that share a slot are recorded again, which does no harm. */
#define SLOTS 8192U

static _Atomic uint32_t recorded[SLOTS];

/* Not the process's start: a forked child has its parent's modules. */
static uint64_t loaded_unix_ns;

__attribute__((constructor)) static void note_load(void)
{
    loaded_unix_ns = sb_clock_ns(CLOCK_REALTIME);
}

void sb_python_record_source(uint32_t file_string, const char *path)
{
    _Atomic uint32_t *slot = &recorded[file_string % SLOTS];
    if (!file_string || *path != '/' || *slot == file_string)
        return;
    struct sb_source_record record = {.file_string = file_string};
    struct stat status;
    /* A later change may have come before the import or after it. */
    if (stat(path, &status) == 0 && sb_timespec_ns(status.st_ctim) < loaded_unix_ns) {
        record.changed_unix_ns = sb_timespec_ns(status.st_ctim);
        record.bytes = (uint64_t)status.st_size;
    }
    sb_log_append(SB_RECORD_SOURCE, &record, sizeof record);
    /* Only now, so that no thread's stack names the file before its record. */
    *slot = file_string;
}
