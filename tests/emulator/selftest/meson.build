# The programs link with the real CUDA runtime, as any other does, so they test the wrapper too.
cmocka_include = cmocka_dep.get_variable(pkgconfig: 'includedir', default_value: '/usr/include')
cmocka_include_args = cmocka_include == '/usr/include' ? [] : ['-isystem', cmocka_include]
selftest_objects = {}
foreach name : ['probes', 'test_arithmetic', 'test_kernels']
  selftest_objects += {name: custom_target(
    'emulator-' + name, input: name + '.cu', output: name + '.o', depfile: name + '.d',
    command: [nvcc, '-std=c++17', '--no-compress', '-gencode', 'arch=compute_80,code=compute_80',
              '-Xcompiler', '-fPIC,-Wall,-Wextra', cmocka_include_args,
              get_option('werror') ? ['-Werror', 'all-warnings', '-Xcompiler', '-Werror'] : [],
              '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])}
endforeach

selftest_deps = [cudart_dep, cmocka_dep, threads_dep, m_dep]
selftest_harness = static_library('harness', 'harness.c', selftest_objects['probes'],
                                  dependencies: selftest_deps)
selftest_env = emulator_env + {'CUDA_VISIBLE_DEVICES': '0,1', 'UCX_TLS': 'self,sm'}

selftests = {
  'arithmetic': {'source': selftest_objects['test_arithmetic']},
  'kernels': {'source': selftest_objects['test_kernels'], 'seeds': ['0', '1']},
  'faults': {'source': 'test_faults.c'},
  'runtime': {'source': 'test_runtime.c'},
  'machine': {'source': 'test_machine.c'},
  'ucx': {'source': 'test_ucx.c', 'options': ['--cuda-aware-ucx'], 'dependencies': [ucx_dep]},
}
foreach name, selftest : selftests
  program = executable('test-' + name, selftest['source'], link_with: selftest_harness,
                       dependencies: selftest_deps + selftest.get('dependencies', []))
  foreach seed : selftest.get('seeds', ['0'])
    test('emulator-' + name + (seed == '0' ? '' : '-seeded'), with_emulated_gpus,
         args: selftest.get('options', []) + ['2', program],
         env: selftest_env + {'CUDA_EMULATOR_SEED': seed},
         depends: emulator_libraries, suite: 'emulator', timeout: 120)
  endforeach
endforeach
