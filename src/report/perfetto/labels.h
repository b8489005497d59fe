/* Names as JSON strings, with their quotes. A trace repeats a few names millions of times, so each
 * is made once. What is passed in must be interned. */
#pragma once

#include "analysis/input/host_stretch.h"
#include "support/index.h"

/* All zeros is an empty set. */
struct sb_labels {
    struct sb_index index;
    SB_LIST(char *) all;
};

/* Frees the text, and returns a string that the caller frees. */
char *sb_quote(char *text);

const char *sb_label_text(struct sb_labels *labels, const char *text); /* NULL gives null */
const char *sb_label_site(struct sb_labels *labels, const struct sb_site *site);

/* A short name between two string literals. */
const char *sb_label_operation(struct sb_labels *labels, const char *prefix,
                               const struct sb_cause_key *key, const char *suffix);

/* "data loading, computing at data.py:18" */
const char *sb_label_stretch(struct sb_labels *labels, const struct sb_host_stretch *stretch);

void sb_labels_free(struct sb_labels *labels);
