/* The paths of NVTX ranges that a job's calls were made in, such as "step/forward". */
#pragma once

#include "analysis/ranges/labels.h"

#define SB_MAX_PATH_LABELS 64

/* Outermost first. */
struct sb_label_list {
    size_t count;
    const char *items[SB_MAX_PATH_LABELS];
};

struct sb_range_path {
    const char *text;  /* interned */
    const char *final; /* once the job's paths are settled */
    size_t count;
    const char *labels[];
};

/* All zeros is an empty set. */
struct sb_range_paths {
    struct sb_index index; /* by text */
    SB_LIST(struct sb_range_path *) all;
};

/* A rolled-up label is listed only once, and SB_ANY_NAME stands for those that do not fit. */
void sb_label_list_add(struct sb_label_list *list, const char *label,
                       struct sb_string_pool *strings);

/* The list must not be empty. The path lasts as long as the set. */
struct sb_range_path *sb_range_path_of(struct sb_range_paths *paths,
                                       const struct sb_label_list *list,
                                       struct sb_string_pool *strings);

/* The path with each label as it is now. */
const struct sb_range_path *sb_range_path_now(struct sb_range_paths *paths,
                                              const struct sb_range_path *path,
                                              struct sb_range_labels *labels);

/* Each process rolls names up as it meets them. This does so for the job, alike wherever and
 * whenever a name was met, so that it does not matter in what order the processes were read. */
void sb_range_paths_settle(struct sb_range_paths *paths, const char *wanted,
                           struct sb_string_pool *strings);

/* What a path's text has become by that. NULL stays NULL. */
const char *sb_range_path_settled(const struct sb_range_paths *paths, const char *text);

void sb_range_paths_free(struct sb_range_paths *paths);
