embedded_openmp_dep = dependency('openmp', language: 'c', required: false)

executable('embedded-suites',
           'adoption.c', 'allocators.c', 'fetching.c', 'funnel.c', 'gpu.c', 'main.c', 'phase_rules.c',
           'phase_work.c', 'publishing.c', 'ranks.c', 'refusals.c', 'roles.c', 'starts.c', 'team_control.c',
           'team_failures.c', 'team_kinds.c', 'team_work.c', 'withdrawals.c',
           objects: api_suites.extract_objects(
             'api/blends.c', 'api/broadcasts.c', 'api/cancels.c', 'api/everywhere.c', 'api/graphs.c',
             'api/holds.c', 'api/joins.c', 'api/nesting.c', 'api/shuffles.c', 'api/suite.c',
             'api/table_checks.c'),
           c_args: common_args,
           dependencies: [common_dep, cmocka_dep, m_dep, mpi_dep, embedded_openmp_dep])

executable('endings', 'endings.c', dependencies: [scenario_dep, mpi_dep])
