subdir('web')
observe_sources = files(
  'clock_lead.c',
  'facts.c',
  'observer.c',
  'picture.c',
  'picture_stations.c',
  'progress.c',
  'stall.c',
  'status.c',
  'summary.c',
  'timeline.c',
  'trace_file.c',
  'trace_items.c',
  'trace_reader.c',
  microhttpd_dep.found() ? 'dashboard.c' : 'no_dashboard.c',
) + [web_page_source]
