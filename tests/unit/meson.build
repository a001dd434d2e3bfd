unit_tests = {
  'ceilings': [],
  'codec': [],
  'disk': [],
  'extents': [],
  'growth': [],
  'interfaces': [],
  'lanes': [],
  'ledger': files('ledger_rig.c'),
  'ledger_damage': files('ledger_rig.c'),
  'ledger_lock': files('ledger_rig.c'),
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
       env: {'GDRT_TEST_FIXTURES': meson.current_source_dir() / '..' / 'fixtures'},
       suite: 'unit', timeout: 120)
endforeach
