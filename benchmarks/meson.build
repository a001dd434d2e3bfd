bench_include = [include_directories('.'), bin_include, lib_include]
bench_deps = [terminal_dep, gdrt_dep, mpi_dep, m_dep, dl_dep, jansson_dep]
table_bench_sources = files(
  'harness/attach.c',
  'harness/chunks.c',
  'harness/connect.c',
  'harness/futures.c',
  'harness/key_text.c',
  'harness/options.c',
  'harness/report_json.c',
  'harness/report_text.c',
  'harness/resident.c',
  'harness/samples.c',
  'harness/series.c',
  'harness/table_bench.c',
  'harness/traffic.c',
  'keyed/data.c',
  'keyed/groupby.c',
  'keyed/sort.c',
  'keyed/table.c',
  'merge/data.c',
  'merge/merge.c',
)
bench_sources = table_bench_sources + files(
  'exchange/buffer.c',
  'exchange/contest.c',
  'exchange/exchange.c',
  'exchange/gpu.c',
  'exchange/phase.c',
  'exchange/pieces.c',
  'exchange/plain.c',
  'exchange/request.c',
  'exchange/route.c',
  'exchange/scores_json.c',
  'exchange/scores_text.c',
  'exchange/team.c',
  'main.c',
  'save/save.c',
  'shuffle/alltoallv.c',
  'shuffle/pattern.c',
  'shuffle/shuffle.c',
  'shuffle/tasks.c',
  'tasks/footprint.c',
  'tasks/generation.c',
  'tasks/metg.c',
  'tasks/overhead.c',
  'tasks/results.c',
  'tasks/stencil.c',
  'tasks/tasks.c',
  'tasks/words.c',
)
# So that sizes in flags read as they do in settings.
size_reader = gdrt_internal.extract_objects('base/text.c')
gdrt_bench = executable('gdrt-bench', bench_sources, objects: size_reader,
                        include_directories: bench_include, dependencies: bench_deps,
                        install: true, install_rpath: '$ORIGIN/..' / get_option('libdir'))
shared_module('gdrt-bench', 'library.c', table_bench_sources, objects: size_reader,
              include_directories: bench_include, dependencies: [terminal_dep, gdrt_dep, m_dep, jansson_dep],
              gnu_symbol_visibility: 'hidden', install: true, install_rpath: '$ORIGIN')

# For benchmarks/compare, which installs StarPU. Nothing else needs it.
peer_include = [bench_include, public_include]
peer_sources = files('harness/samples.c', 'peers/peer.c')
executable('mpi-loop', 'peers/mpi_loop.c', peer_sources,
           include_directories: peer_include, dependencies: [mpi_dep, m_dep])
starpu_dep = dependency('starpu-1.4', 'starpu-1.3', method: 'pkg-config', required: false, include_type: 'system')
if starpu_dep.found()
  executable('starpu-tasks', 'peers/starpu_tasks.c', peer_sources, build_by_default: false,
             include_directories: peer_include, dependencies: [starpu_dep, m_dep])
endif

bench_cmocka_dep = dependency('cmocka', required: tests_option, include_type: 'system')
if bench_cmocka_dep.found()
  test('merge-data', executable('merge-data-test', 'tests/merge_data_test.c', 'merge/data.c',
                                include_directories: bench_include, dependencies: bench_cmocka_dep))
  test('metg', executable('metg-test', 'tests/metg_test.c', 'tasks/metg.c',
                          include_directories: bench_include, dependencies: [bench_cmocka_dep, m_dep]))
  executable('gdrt-bench-corrupt', 'tests/corrupt.c',
             objects: gdrt_bench.extract_all_objects(recursive: true), dependencies: bench_deps,
             link_args: ['-Wl,--wrap=gdrt_task_input,--wrap=gdrt_task_next_batch',
                         '-Wl,--wrap=gdrt_task_read,--wrap=gdrt_table_partition',
                         '-Wl,--wrap=gdrt_exchange_start,--wrap=gdrt_exchange_start_route',
                         '-Wl,--wrap=gdrt_exchange_wait,--wrap=MPI_Alltoallv'])
endif

# It needs neither libgdrt nor MPI, so it can be carried to a GPU with the plug-in alone.
if have_cuda
  executable('gdrt-kernel-bench', 'kernels/arena.c', 'kernels/cases.c', 'kernels/main.c',
             include_directories: [bench_include, public_include], dependencies: dl_dep)
endif
