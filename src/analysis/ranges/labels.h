/* Gives each NVTX range the label that reports show: its name, or a rolled-up form such as "step *"
 * once there are too many like it. The labels are few however many the names are. */
#pragma once

#include "support/index.h"
#include "support/memory.h"
#include "support/string_pool.h"

struct sb_label_state;

/* All zeros but the first two has met no name. Labels are interned in `strings`. */
struct sb_range_labels {
    struct sb_string_pool *strings;
    const char *wanted;  /* a name that --range gives in full is never rolled up; may be NULL */
    bool is_crowded;     /* from now on, a counter that takes a further value is rolled up */
    uint64_t generation; /* changes whenever a label that was given out may have */
    struct sb_name_family *families;
    struct sb_name_stem *stems;
    struct sb_index index;
    SB_LIST(struct sb_label_state) states;
};

/* Counts a name, or a label of another set, and returns its label. */
const char *sb_range_labels_add(struct sb_range_labels *labels, const char *name);

/* What a label has become, given all the names since. It must be interned, and have been added. */
const char *sb_range_label_now(struct sb_range_labels *labels, const char *label);

void sb_range_labels_free(struct sb_range_labels *labels);
