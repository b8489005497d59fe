#include "cli/output.h"

#include "cli/messages.h"
#include "cli/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool sb_wants_colour(FILE *out)
{
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(fileno(out)) && !(no_colour && *no_colour) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

/* Returns 0 or a negative errno. */
static int write_whole(sb_report_writer *writer, const struct sb_result *result,
                       struct sb_report_options options, FILE *out)
{
    options.colour = sb_wants_colour(out);
    writer(result, &options, out);
    if (fflush(out) != 0)
        return -errno;
    return ferror(out) ? -EIO : 0;
}

int sb_print_report(sb_report_writer *writer, const struct sb_result *result,
                    struct sb_report_options options, FILE *out, struct sb_error *error)
{
    int status = write_whole(writer, result, options, out);
    return status ? sb_fail(error, -status, "cannot write the report: %s", strerror(-status)) : 0;
}

static int write_and_close(sb_report_writer *writer, const struct sb_result *result,
                           struct sb_report_options options, FILE *out)
{
    if (!out)
        return -errno;
    int status = write_whole(writer, result, options, out);
    return fclose(out) != 0 && status == 0 ? -errno : status;
}

static int replace_file(sb_report_writer *writer, const struct sb_result *result,
                        struct sb_report_options options, const char *path, mode_t mode)
{
    char *target = sb_absolute_path(path); /* a link to the file stays a link */
    char *temporary = sb_format("%s.XXXXXX", target);
    int fd = mkostemp(temporary, O_CLOEXEC);
    int status = -errno;
    if (fd >= 0) {
        fchmod(fd, mode);
        status = write_and_close(writer, result, options, fdopen(fd, "w"));
        if (status == 0 && rename(temporary, target) < 0)
            status = -errno;
        if (status < 0)
            unlink(temporary);
    }
    free(temporary);
    free(target);
    return status;
}

static int cannot_write(const char *path, int status, struct sb_error *error)
{
    return status ? sb_fail(error, -status, "cannot write %s: %s", path, strerror(-status)) : 0;
}

int sb_save_report(sb_report_writer *writer, const struct sb_result *result,
                   struct sb_report_options options, const char *path, struct sb_error *error)
{
    mode_t mask = umask(0);
    umask(mask);
    struct stat existing;
    int status;
    if (stat(path, &existing) < 0)
        status = replace_file(writer, result, options, path, 0666 & ~mask);
    else if (!S_ISREG(existing.st_mode)) /* a pipe or device must not be renamed over */
        status = write_and_close(writer, result, options, fopen(path, "we"));
    else if (access(path, W_OK) < 0)
        status = -errno;
    else
        status = replace_file(writer, result, options, path, existing.st_mode & 0777);
    return cannot_write(path, status, error);
}

int sb_save_privately(sb_report_writer *writer, const struct sb_result *result,
                      struct sb_report_options options, const char *path)
{
    return replace_file(writer, result, options, path, 0600);
}

void sb_announce_report(const struct sb_result *result, struct sb_report_options options,
                        const char *folder)
{
    char *word = sb_shell_word(folder);
    char *path = sb_format("%s/" SB_SAVED_REPORT_NAME, folder);
    options.folder = word;
    struct sb_error error;
    int status = sb_save_privately(sb_report_text, result, options, path);
    write_whole(sb_report_text, result, options, stderr);
    if (cannot_write(path, status, &error) < 0)
        sb_say("%s", error.message);
    free(path);
    free(word);
}
