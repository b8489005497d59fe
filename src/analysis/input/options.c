#include "analysis/input/options.h"

const char *sb_narrowing_flag(const struct sb_analysis_options *options)
{
    return options->range                     ? "--range"
           : options->from_ns                 ? "--from"
           : options->to_ns                   ? "--to"
           : options->last_ns                 ? "--last"
           : options->symbols.own_path_count  ? "--own"
           : options->symbols.skip_path_count ? "--skip"
           : options->step                    ? "--step"
           : options->marks_only              ? "--source"
                                              : NULL;
}

bool sb_needs_detail(const struct sb_analysis_options *options)
{
    return (options->stacks && !options->stacks_are_optional) || options->observer ||
           sb_narrowing_flag(options);
}
