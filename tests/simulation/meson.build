simulation_dep = declare_dependency(
  link_with: static_library('simulation', 'audit.c', 'clients.c', 'objects.c', 'sim.c', 'workers.c',
                            dependencies: gdrt_internal_dep),
  dependencies: gdrt_internal_dep, include_directories: include_directories('.', '..'))

foreach name : ['policy', 'random']
  test('scheduler-' + name,
       executable('test-' + name, name + '_test.c', dependencies: [simulation_dep, cmocka_dep]),
       suite: 'simulation', timeout: 180)
endforeach

executable('scheduler-cost', '../../benchmarks/simulation.c', dependencies: simulation_dep)
