/* Reads a JSON report back into a result. The file is not trusted. */
#pragma once

#include "result/result.h"
#include "support/error.h"

#define SB_MAX_REPORT_BYTES (256U << 20)

/* Strings and sites are interned, as the analysis leaves them. Members that this version does not
 * know are skipped. Returns 0, or a negative errno with *out unchanged. */
int sb_json_load(const char *path, struct sb_result **out, struct sb_error *error);

/* Loads a report from text that was read from `path`, and frees the text. */
int sb_json_load_text(char *text, const char *path, struct sb_result **out, struct sb_error *error);

/* The loader's last step: checks what ties fields together, and works out those that a short
 * report leaves out. Returns 0 or a negative errno. */
int sb_json_complete(struct sb_result *result, const char *path, struct sb_error *error);
