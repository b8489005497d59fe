compare = declare_dependency(
  dependencies: report,
  link_with: static_library(
    'compare',
    files(
      'check/allow_list.c',
      'blocking.c',
      'check/check.c',
      'diff.c',
      'diff_json.c',
      'diff_text.c',
      'idle_changes.c',
      'match.c',
      'moves.c',
      'places.c',
      'range_filter.c',
      'check/rule_set.c',
      'step_changes.c',
      'step_text.c',
    ),
    dependencies: report,
  ),
)
