unit_tests = {
  'ceilings': [],
  'codec': [],
  'disk': [],
  'extents': [],
  'growth': [],
  'interfaces': [],
  'lanes': [],
  'loop': [],
  'map': [],
  'net': [],
  'pool': [],
  'reach': [],
  'records': [],
  'resources': [],
  'sched': [],
  'scheduler_file': [],
  'settings': [],
  'store': [],
}
foreach name, support : unit_tests
  test(name,
       executable('test-' + name, name + '_test.c', support, dependencies: [gdrt_internal_dep, cmocka_dep]),
       suite: 'unit', timeout: 120)
endforeach
