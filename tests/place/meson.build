place_support = static_library('place-support', 'machine.c', 'node.c', 'trial.c',
                               dependencies: [gdrt_internal_dep, cmocka_dep])

foreach name : ['apply', 'chart', 'cores', 'files', 'gpus', 'links', 'matching', 'nics',
                'properties', 'real_nodes', 'topology']
  test('place-' + name,
       executable('test-place-' + name, name + '_test.c', link_with: place_support,
                  dependencies: [gdrt_internal_dep, cmocka_dep]),
       suite: 'place', timeout: 300)
endforeach

place_openmp_dep = dependency('openmp', required: false)
place_probe = executable('place-probe', 'probe.c',
                         dependencies: [gdrt_internal_dep, place_openmp_dep])
test('place-observe',
     executable('test-place-observe', 'observe_test.c', link_with: place_support,
                dependencies: [gdrt_internal_dep, cmocka_dep]),
     args: place_probe, suite: 'place', timeout: 120)
