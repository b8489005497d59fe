#include "cli/common/input.h"

#include "compare/range_filter.h"
#include "live/snapshot.h"
#include "report/json/load.h"
#include "support/progress.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

int sb_analyse_folders(char *const *paths, size_t path_count,
                       const struct sb_analysis_options *options, struct sb_result **out,
                       struct sb_error *error)
{
    struct sb_analysis_options completed = *options;
    completed.folders = paths;
    completed.folder_count = path_count;
    completed.show_progress = sb_progress_show;
    struct sb_snapshot snapshot = {0};
    sb_progress_begin();
    int status = sb_take_snapshot(&completed, SB_SNAPSHOT_JOB, &snapshot, error);
    sb_progress_end();
    *out = snapshot.result;
    return status;
}

bool sb_names_a_report(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode) && !sb_names_records(path);
}

const char *sb_flag_that_needs_a_recording(const struct sb_analysis_options *options)
{
    struct sb_analysis_options others = *options;
    others.range = NULL;
    return options->job ? "--job" : sb_narrowing_flag(&others);
}

int sb_read_input(char *const *paths, size_t path_count, const struct sb_analysis_options *options,
                  struct sb_result **out, struct sb_error *error)
{
    if (path_count != 1 || !sb_names_a_report(*paths))
        return sb_analyse_folders(paths, path_count, options, out, error);
    const char *flag = options->job ? "--job" : sb_narrowing_flag(options);
    if (flag)
        return sb_fail(
            error, EINVAL,
            "%s needs a recording's folder, and %s is a file; give it to the 'stallblame "
            "report' that makes that file",
            flag, *paths);
    return sb_json_load(*paths, out, error);
}

int sb_read_for_comparing(char *const *paths, size_t path_count,
                          const struct sb_analysis_options *options, struct sb_result **out,
                          struct sb_error *error)
{
    if (path_count != 1 || !sb_names_a_report(*paths))
        return sb_analyse_folders(paths, path_count, options, out, error);
    int status = sb_json_load(*paths, out, error);
    if (status == 0 && options->range)
        status = sb_keep_range(*out, *paths, options->range, error);
    return status;
}

const char *sb_why_no_calls(const struct sb_result *result)
{
    SB_EACH (note, result->notes)
        if (strcmp(note->id, "nothing-selected") == 0)
            return note->text;
    return "No CUDA call is on record.";
}
