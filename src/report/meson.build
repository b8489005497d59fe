report_dependencies = [support, symbols, analysis, dependency('jansson', version: '>=2.11')]
# The page's own files become lists of bytes, which html/html.c includes.
page_files = []
page_scripts = ['parts.js', 'timeline.js', 'stalls.js', 'idle.js', 'steps.js', 'kernels.js', 'ranks.js']
foreach name : ['page.html', 'page.css', 'page.js'] + page_scripts
  page_files += custom_target(
    input: 'html' / name,
    output: name + '.inc',
    command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'],
    capture: true,
  )
endforeach

report = declare_dependency(
  dependencies: report_dependencies,
  link_with: static_library(
    'report',
    page_files,
    files(
      'folded.c',
      'html/content.c',
      'html/html.c',
      'html/idle_content.c',
      'html/kernel_content.c',
      'html/prose.c',
      'html/rank_content.c',
      'html/stall_content.c',
      'html/step_content.c',
      'html/step_timelines.c',
      'idle_entries.c',
      'idle_phrases.c',
      'json/json.c',
      'json/kernels.c',
      'json/load.c',
      'json/load_complete.c',
      'json/ranks.c',
      'json/result.c',
      'json/schema.c',
      'json/stall.c',
      'json/steps.c',
      'perfetto/collective_arrows.c',
      'perfetto/labels.c',
      'perfetto/perfetto.c',
      'perfetto/step_track.c',
      'perfetto/trace.c',
      'perfetto/tracks.c',
      'source_lines.c',
      'text/causes.c',
      'text/closing.c',
      'text/help.c',
      'text/idle.c',
      'text/inner_lines.c',
      'text/kernels.c',
      'text/lines.c',
      'text/live.c',
      'text/opening.c',
      'text/page.c',
      'text/ranking.c',
      'text/ranks.c',
      'text/remarks.c',
      'text/stalls.c',
      'text/steps.c',
      'text/tables.c',
      'text/text.c',
      'text/totals.c',
    ),
    dependencies: report_dependencies,
  ),
)
