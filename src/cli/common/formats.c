#include "cli/common/formats.h"

#include "recording/folder.h"
#include "support/files/paths.h"
#include "support/spelling.h"
#include "support/text.h"
#include "support/typed.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const struct sb_format formats[] = {
    {"text", "txt plain", ".txt", .writer = sb_report_text},
    {"json", "", ".json", .writer = sb_report_json},
    {"html", "htm", ".html .htm", .writer = sb_report_html, .shows_stacks = true},
    {"perfetto", "pftrace", ".perfetto .pftrace .perfetto-trace .perfetto.json .trace .trace.json",
     .exporter = sb_export_perfetto},
    {"folded", "collapsed", ".folded .collapsed .folded.txt", .exporter = sb_export_folded},
    {"openmetrics", "prometheus prom", ".prom .openmetrics", .writer = sb_report_openmetrics},
};

int sb_find_format(const char *name, const struct sb_format **out, struct sb_error *error)
{
    struct sb_guess guess = sb_guess_for(name, strlen(name));
    for (size_t i = 0; i < SB_LENGTH(formats); i++) {
        if (sb_is_typed_as(name, formats[i].name) || sb_is_typed_as(name, formats[i].other_names)) {
            *out = &formats[i];
            return 0;
        }
        sb_guess_consider(&guess, formats[i].name);
    }
    if (guess.name)
        return sb_fail(error, EINVAL, "unknown format '%s'; did you mean '%s'?", name, guess.name);
    return sb_fail(error, EINVAL, "unknown format '%s'; see 'stallblame report --help'", name);
}

/* The longest suffix decides. */
const struct sb_format *sb_format_for_file(const char *path)
{
    for (const char *dot = path ? sb_file_name(path) : ""; (dot = strchr(dot, '.')); dot++)
        for (size_t i = 0; i < SB_LENGTH(formats); i++)
            if (sb_is_typed_as(dot, formats[i].suffixes))
                return &formats[i];
    return &formats[0];
}

void sb_ask_for_format(const struct sb_format *format, struct sb_analysis_options *options)
{
    if (format->shows_stacks && !options->stacks)
        options->stacks = options->stacks_are_optional = true;
}

int sb_check_output_path(const char *path, struct sb_error *error)
{
    char *target = path ? sb_absolute_path(path) : NULL;
    bool would_damage = target && sb_is_part_of_recording(target);
    free(target);
    if (would_damage)
        return sb_fail(error, EINVAL, "%s is named like part of a recording; choose another file",
                       path);
    return 0;
}

int sb_write_report(sb_report_writer *writer, const struct sb_result *result,
                    struct sb_report_options options, const char *path, struct sb_error *error)
{
    if (!path)
        return sb_print_report(writer, result, options, stdout, error);
    /* No other file in a textfile collector's folder has this name. */
    char *stem = sb_duplicate(sb_file_name(path));
    char *dot = strrchr(stem, '.');
    if (dot && dot > stem)
        *dot = '\0';
    options.run_label = stem;
    int status = sb_save_report(writer, result, options, path, error);
    free(stem);
    return status;
}
