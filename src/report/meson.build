if not is_variable('analysis')
  subdir_done()
endif

report_dependencies = [support, symbols, analysis, dependency('jansson', version: '>=2.11')]
report = declare_dependency(
  dependencies: report_dependencies,
  link_with: static_library(
    'report',
    files(
      'json.c',
      'json_stall.c',
      'json_values.c',
      'terms.c',
      'utf8.c',
      'text/cause_rows.c',
      'text/causes.c',
      'text/closing.c',
      'text/entries.c',
      'text/opening.c',
      'text/page.c',
      'text/phrases.c',
      'text/remarks.c',
      'text/source_lines.c',
      'text/stalls.c',
      'text/tables.c',
      'text/text.c',
      'text/totals.c',
      'text/units.c',
      'text/verdict.c',
    ),
    dependencies: report_dependencies,
  ),
)
