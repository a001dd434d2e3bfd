bin_include = include_directories('.')

# Shared with gdrt-bench.
version_arg = '-DGDRT_VERSION_TEXT="@0@"'.format(meson.project_version())
terminal = static_library('terminal', 'terminal/commands.c', 'terminal/console.c', 'terminal/flags.c',
                          'terminal/json.c', 'terminal/page.c', '../lib/base/json.c',
                          c_args: version_arg, dependencies: jansson_dep,
                          gnu_symbol_visibility: 'hidden',
                          include_directories: [bin_include, lib_include, public_include])
terminal_dep = declare_dependency(link_with: terminal, include_directories: bin_include,
                                  compile_args: version_arg)

cli_sources = files(
  'cli/cluster/cluster.c',
  'cli/cluster/libraries.c',
  'cli/config.c',
  'cli/doctor/columns.c',
  'cli/doctor/doctor.c',
  'cli/doctor/findings.c',
  'cli/doctor/kernels.c',
  'cli/doctor/limits.c',
  'cli/doctor/overhear.c',
  'cli/doctor/routing.c',
  'cli/doctor/rows.c',
  'cli/doctor/scratch.c',
  'cli/doctor/show_json.c',
  'cli/doctor/show_text.c',
  'cli/doctor/tables.c',
  'cli/doctor/trip.c',
  'cli/doctor/trips.c',
  'cli/doctor/versions.c',
  'cli/doctor/workers.c',
  'cli/main.c',
  'cli/plan/fold.c',
  'cli/plan/forecast.c',
  'cli/plan/masks.c',
  'cli/plan/node.c',
  'cli/plan/numbers.c',
  'cli/plan/plan.c',
  'cli/plan/recipes.c',
  'cli/plan/show_json.c',
  'cli/plan/show_text.c',
  'cli/plan/visible.c',
  'cli/report.c',
  'cli/run/channel.c',
  'cli/run/child.c',
  'cli/run/host_probe.c',
  'cli/run/leftovers.c',
  'cli/run/run.c',
  'cli/run/signals.c',
  'cli/run/verdict.c',
  'cli/run/watch.c',
  'cli/status/show_text.c',
  'cli/status/status.c',
)
# It has its own copy of the library, to reach the planner and the settings. It exports that under the
# shared library's name, so that what `gdrt cluster` loads does not bring a second copy.
gdrt_cli = executable('gdrt', cli_sources, dependencies: [terminal_dep, gdrt_internal_dep, jansson_dep],
                      c_args: bin_to_lib_arg, link_whole: gdrt_internal, export_dynamic: true,
                      link_args: '-Wl,-soname,libgdrt.so.' + meson.project_version().split('.')[0],
                      gnu_symbol_visibility: 'hidden',
                      install: true)
