result = declare_dependency(
  dependencies: [recording, symbols],
  link_with: static_library(
    'result',
    files(
      'call_table.c',
      'cause_rows.c',
      'entries.c',
      'extra_phrases.c',
      'inner_lines.c',
      'phrases.c',
      'range_pattern.c',
      'ranks.c',
      'result.c',
      'steady_state.c',
      'terms.c',
    ),
    dependencies: [recording, symbols],
  ),
)
