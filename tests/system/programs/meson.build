common_sources = files('common/exchange.c', 'common/kinds.c', 'common/process.c', 'common/process_state.c',
                       'common/rows.c')
common_deps = [gdrt_dep, threads_dep]
common_args = []
if have_cuda
  common_sources += custom_target('kernels.o',
                                  input: 'common/kernels.cu', output: 'kernels.o', depfile: 'kernels.d',
                                  command: [nvcc_command, '-MD', '-MF', '@DEPFILE@',
                                            '-c', '@INPUT@', '-o', '@OUTPUT@'])
  common_deps += cudart_dep
  common_args += '-DHAVE_CUDA'
endif
common_library = static_library('system-common', common_sources, c_args: common_args, dependencies: common_deps)
common_dep = declare_dependency(
  link_with: common_library,
  dependencies: common_deps, include_directories: include_directories('.'))

api_suites = executable('api-suites',
           'api/blends.c', 'api/borrowed.c', 'api/broadcasts.c', 'api/cancels.c', 'api/chains.c', 'api/data.c',
           'api/everywhere.c', 'api/failures.c', 'api/future_misuse.c', 'api/graphs.c', 'api/holds.c',
           'api/huge.c', 'api/joins.c', 'api/kinds.c', 'api/limits.c', 'api/main.c', 'api/maps.c',
           'api/misuse.c', 'api/nested_calls.c', 'api/nested_data.c', 'api/nesting.c', 'api/queues.c',
           'api/retries.c', 'api/scatters.c', 'api/scheduling.c', 'api/shuffles.c', 'api/streams.c',
           'api/submit_misuse.c', 'api/suite.c', 'api/table_checks.c', 'api/table_misuse.c',
           'api/tables.c', 'api/tasks.c', 'api/threads.c', 'api/waits.c', 'api/working_memory.c',
           'api/arrow.c', 'api/large_arrow.c', 'api/large_batches.c', 'api/people.c', 'api/table_plans.c',
           c_args: common_args, dependencies: [common_dep, cmocka_dep, m_dep])

foreach name : ['casualty', 'guest', 'lifecycle', 'traffic']
  executable(name, name + '.c', dependencies: [common_dep, mpi_dep])
endforeach

executable('ward', 'ward.c', dependencies: gdrt_internal_dep)

if add_languages('cpp', native: false, required: get_option('tests'))
  executable('square-cpp', 'square.cpp', cpp_args: example_args, override_options: ['cpp_std=c++17'],
             dependencies: gdrt_dep)
  executable('thrower', 'thrower.cpp', dependencies: gdrt_dep)
endif

# test_install.py builds this itself. The target tells the linter how.
executable('installed-mpi', 'installed_mpi.c', dependencies: [gdrt_dep, mpi_dep], build_by_default: false)

shared_module('spy', 'spy.c',
              dependencies: [mpi_dep, dl_dep, ucx_dep.partial_dependency(compile_args: true, includes: true)],
              override_options: ['b_sanitize=none'])

subdir('jobs')
subdir('exchange')
subdir('embedded')
subdir('heap')
subdir('memory')
subdir('rereading')
subdir('faults')
subdir('resume')
