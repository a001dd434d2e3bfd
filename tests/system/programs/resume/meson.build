executable('resumer', 'main.c', 'state.c', 'tables.c', 'tasks.c', dependencies: scenario_dep)
