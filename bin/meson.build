bin_include = include_directories('.')
jansson_dep = dependency('jansson', version: '>=2.10', include_type: 'system')

# Shared with gdrt-bench.
terminal = static_library('terminal', 'terminal/commands.c', 'terminal/console.c', 'terminal/flags.c',
                          'terminal/page.c', include_directories: [bin_include, lib_include, public_include])
terminal_dep = declare_dependency(link_with: terminal, include_directories: bin_include)

cli_sources = files(
  'cli/main.c',
)
# It has its own copy of the library, to reach the planner and the settings.
gdrt_cli = executable('gdrt', cli_sources, dependencies: [terminal_dep, gdrt_internal_dep, jansson_dep],
                      install: true)
