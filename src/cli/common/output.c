#include "cli/common/output.h"

#include "cli/common/messages.h"
#include "support/files/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool sb_is_capable_terminal(FILE *out)
{
    const char *terminal = getenv("TERM");
    return isatty(fileno(out)) && !(terminal && strcmp(terminal, "dumb") == 0);
}

bool sb_wants_colour(FILE *out)
{
    const char *no_colour = getenv("NO_COLOR");
    return sb_is_capable_terminal(out) && !(no_colour && *no_colour);
}

/* These return 0 or a negative errno. */
static int write_whole(struct sb_content content, FILE *out)
{
    if (!content.write(content.data, out))
        return -ECANCELED;
    if (fflush(out) != 0)
        return -errno;
    return ferror(out) ? -EIO : 0;
}

static int write_and_close(struct sb_content content, FILE *out)
{
    if (!out)
        return -errno;
    int status = write_whole(content, out);
    return fclose(out) != 0 && status == 0 ? -errno : status;
}

static int replace_file(struct sb_content content, const char *path, mode_t mode)
{
    char *target = sb_absolute_path(path); /* a link to the file stays a link */
    char *temporary = sb_format("%s.XXXXXX", target);
    int fd = mkostemp(temporary, O_CLOEXEC);
    int status = -errno;
    if (fd >= 0) {
        fchmod(fd, mode);
        status = write_and_close(content, fdopen(fd, "w"));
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
    if (status == 0 || status == -ECANCELED)
        return status;
    return sb_fail(error, -status, "cannot write %s: %s", path, strerror(-status));
}

int sb_print_content(struct sb_content content, FILE *out, struct sb_error *error)
{
    return cannot_write("the report", write_whole(content, out), error);
}

int sb_save_content(struct sb_content content, const char *path, struct sb_error *error)
{
    mode_t mask = umask(0);
    umask(mask);
    struct stat existing;
    int status;
    if (stat(path, &existing) < 0)
        status = replace_file(content, path, 0666 & ~mask);
    else if (!S_ISREG(existing.st_mode)) /* a pipe or device must not be renamed over */
        status = write_and_close(content, fopen(path, "we"));
    else if (access(path, W_OK) < 0)
        status = -errno;
    else
        status = replace_file(content, path, existing.st_mode & 0777);
    return cannot_write(path, status, error);
}

struct report {
    sb_report_writer *writer;
    const struct sb_result *result;
    struct sb_report_options options;
};

static bool write_report(void *data, FILE *out)
{
    struct report *report = data;
    report->options.colour = sb_wants_colour(out);
    report->writer(report->result, &report->options, out);
    return true;
}

int sb_print_report(sb_report_writer *writer, const struct sb_result *result,
                    struct sb_report_options options, FILE *out, struct sb_error *error)
{
    struct report report = {writer, result, options};
    return sb_print_content((struct sb_content){write_report, &report}, out, error);
}

int sb_save_report(sb_report_writer *writer, const struct sb_result *result,
                   struct sb_report_options options, const char *path, struct sb_error *error)
{
    struct report report = {writer, result, options};
    return sb_save_content((struct sb_content){write_report, &report}, path, error);
}

void sb_say_warnings(const struct sb_result *result)
{
    SB_EACH (note, result->notes)
        if (note->level == SB_LEVEL_WARNING)
            sb_say("warning: %s", note->text);
}
