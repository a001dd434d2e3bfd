executable('exchange-cases',
           'buffer.c', 'crowded.c', 'endings.c', 'failures.c', 'groups.c', 'largest.c', 'main.c',
           'misuse.c', 'progress.c', 'route.c', 'routes.c', 'step.c', 'steps.c', 'streams.c', 'team.c', 'watched.c',
           c_args: common_args, dependencies: [scenario_dep, mpi_dep])
