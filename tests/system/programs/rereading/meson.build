executable('rereading', 'main.c', 'operations.c', 'partitions.c', 'rebuilding.c', 'results.c', 'rows.c', 'sweep.c',
           'upheavals.c',
           c_args: common_args, export_dynamic: true,
           dependencies: [scenario_dep, dl_dep, ucx_dep.partial_dependency(compile_args: true, includes: true)])
