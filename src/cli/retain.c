/* stallblame retain PREFIX PID SEGMENTS MAX_BYTES: the shim starts this once a recording is long,
 * if no `run` keeps it under the size limit. */
#include "cli/commands.h"
#include "cli/common/messages.h"
#include "live/lone_retention.h"
#include "recording/budget.h"

#include <limits.h>
#include <stdlib.h>

/* 0 unless it is a number from 1 to INT_MAX. */
static int count_in(const char *text)
{
    char *end = NULL;
    long number = strtol(text, &end, 10);
    return !*end && number > 0 && number <= INT_MAX ? (int)number : 0;
}

int sb_retain_command(int argc, char **argv)
{
    uint64_t max_bytes = 0;
    if (argc != 5 || !count_in(argv[2]) || !count_in(argv[3]) ||
        !sb_parse_max_size(argv[4], &max_bytes))
        return sb_refuse("retain needs a prefix, a pid, a count of segments and a size");
    struct sb_process_files files = {argv[1], (uint32_t)count_in(argv[3]), NULL};
    sb_retain_alone(&files, count_in(argv[2]), max_bytes);
    return SB_EXIT_DONE;
}
