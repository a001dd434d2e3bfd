simulation_dep = declare_dependency(
  link_with: static_library('simulation', 'audit.c', 'audit_loss.c', 'audit_mpi.c', 'clients.c',
                            'faults.c', 'gangs.c', 'meetings.c', 'objects.c', 'peers.c',
                            'presence.c', 'quarantine.c', 'reads.c', 'runs.c', 'shuffles.c',
                            'sim.c', 'trace.c', 'values.c', 'verdicts.c', 'workers.c',
                            dependencies: gdrt_internal_dep),
  dependencies: gdrt_internal_dep, include_directories: include_directories('.', '..'))

foreach name : ['policy', 'mpi-policy', 'quarantine', 'random', 'fault']
  test('scheduler-' + name,
       executable('test-' + name, name.underscorify() + '_test.c',
                  dependencies: [simulation_dep, cmocka_dep]),
       suite: 'simulation', timeout: 180)
endforeach

executable('scheduler-cost', '../../benchmarks/simulation.c', dependencies: simulation_dep)
