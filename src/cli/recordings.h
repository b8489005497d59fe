/* From the folders that the user named to one result. */
#pragma once

#include "analysis/analysis.h"

#define SB_WHY_NOTHING_IS_RECORDED                                                                 \
    "the program made no CUDA call, or the preload did not reach it (a static or setuid "          \
    "program, a container or another host, or a launcher that clears the environment)"

/* The options, with the folders' saved symbols and a progress line added. */
struct sb_analysis_options sb_options_for_folders(const struct sb_analysis_options *options,
                                                  char *const *paths, size_t path_count);

/* A folder named twice counts once, and each must hold a recording, of which one job is taken.
 * Where detail was dropped, the result is the saved summary, if that has all that was asked for.
 * Returns 0 or a negative errno. */
int sb_analyse_folders(char *const *paths, size_t path_count,
                       const struct sb_analysis_options *options, struct sb_result **out,
                       struct sb_error *error);
