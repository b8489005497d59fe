/* Where a report goes. */
#pragma once

#include "report/report.h"
#include "support/error.h"

typedef void sb_report_writer(const struct sb_result *result,
                              const struct sb_report_options *options, FILE *out);

/* A terminal that takes escape codes. */
bool sb_is_capable_terminal(FILE *out);
bool sb_wants_colour(FILE *out);

/* Output whose making can fail. If `write` returns false, the two functions below return -ECANCELED
 * and leave their error alone. */
struct sb_content {
    bool (*write)(void *data, FILE *out);
    void *data;
};

int sb_print_content(struct sb_content content, FILE *out, struct sb_error *error);
int sb_save_content(struct sb_content content, const char *path, struct sb_error *error);

/* Colours the report if the stream is a terminal that wants it. Returns 0 or a negative errno. */
int sb_print_report(sb_report_writer *writer, const struct sb_result *result,
                    struct sb_report_options options, FILE *out, struct sb_error *error);

/* Returns 0, or a negative errno with an existing file as it was. */
int sb_save_report(sb_report_writer *writer, const struct sb_result *result,
                   struct sb_report_options options, const char *path, struct sb_error *error);

/* For output that has no room for them: says the result's warnings on stderr. */
void sb_say_warnings(const struct sb_result *result);
