#include "cli/common/exporting.h"

#include "cli/common/input.h"
#include "cli/common/output.h"

#include <errno.h>

struct task {
    sb_exporter *exporter;
    char *const *folders;
    size_t folder_count;
    const struct sb_report_request *request;
    struct sb_error *error;
};

static bool write_export(void *data, FILE *out)
{
    const struct task *task = data;
    struct sb_export export = task->exporter(&task->request->report, out);
    struct sb_analysis_options options = task->request->analysis;
    options.observer = &export.observer;
    options.stacks = export.needs_stacks;
    struct sb_result *result = NULL;
    int status =
        sb_analyse_folders(task->folders, task->folder_count, &options, &result, task->error);
    if (status == 0 && export.needs_samples && !result->has_idle_by_line)
        status = sb_fail(
            task->error, ENODATA,
            "the recording has no samples of the host, so it cannot tell idle time by stack");
    export.finish(export.observer.data, status == 0 ? result : NULL);
    if (status == 0)
        sb_say_warnings(result);
    sb_result_free(result);
    return status == 0;
}

int sb_run_export(sb_exporter *exporter, char *const *folders, size_t folder_count,
                  const struct sb_report_request *request, const char *path, struct sb_error *error)
{
    if (folder_count == 1 && sb_names_a_report(*folders))
        return sb_fail(error, EINVAL,
                       "this format needs every call, so a recording's folder, and %s is a file",
                       *folders);
    struct task task = {exporter, folders, folder_count, request, error};
    struct sb_content content = {write_export, &task};
    return path ? sb_save_content(content, path, error) : sb_print_content(content, stdout, error);
}
