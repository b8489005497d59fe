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

static const char *flag_that_needs_a_recording(const struct sb_analysis_options *options)
{
    return options->range                     ? "--range"
           : options->from_ns                 ? "--from"
           : options->to_ns                   ? "--to"
           : options->last_ns                 ? "--last"
           : options->symbols.own_path_count  ? "--own"
           : options->symbols.skip_path_count ? "--skip"
           : options->marks_only              ? "--source"
                                              : NULL;
}

int sb_read_input(char *const *paths, size_t path_count, const struct sb_analysis_options *options,
                  struct sb_result **out, struct sb_error *error)
{
    if (path_count != 1 || !sb_names_a_report(*paths))
        return sb_analyse_folders(paths, path_count, options, out, error);
    const char *flag = flag_that_needs_a_recording(options);
    if (flag)
        return sb_fail(
            error, EINVAL,
            "%s needs a recording's folder, and %s is a file; give it to the 'stallblame "
            "report' that makes that file",
            flag, *paths);
    return sb_json_load(*paths, out, error);
}
