executable('faults', 'blend.c', 'grids.c', 'main.c', 'sabotage.c', 'tables.c', 'tree.c', export_dynamic: true,
           dependencies: [scenario_dep, dl_dep, ucx_dep.partial_dependency(compile_args: true, includes: true)])
