#include "cli/input.h"

#include "cli/recordings.h"
#include "report/json_load.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

bool sb_names_a_report(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode) &&
           !strstr(basename(path), SB_SEGMENT_SUFFIX);
}

int sb_read_input(char *const *paths, size_t path_count, const struct sb_analysis_options *options,
                  struct sb_result **out, struct sb_error *error)
{
    if (path_count != 1 || !sb_names_a_report(*paths))
        return sb_analyse_folders(paths, path_count, options, out, error);
    const char *flag = sb_narrowing_flag(options);
    if (flag)
        return sb_fail(
            error, EINVAL,
            "%s needs a recording's folder, and %s is a file; give it to the 'stallblame "
            "report' that makes that file",
            flag, *paths);
    return sb_json_load(*paths, out, error);
}
