test_kernels = executable('test-kernels',
                          'main.c', 'partition_tests.c', 'join_tests.c', 'host_tests.c',
                          'reference.c', 'rig.c', 'sample.c',
                          dependencies: [gdrt_internal_dep, cmocka_dep])
test('kernels-host', test_kernels, suite: 'device', timeout: 300)

if have_cuda
  test('kernels-emulated-gpu', find_program('sh'),
       args: [meson.project_source_root() / 'tests/with-emulated-gpus', '1', test_kernels, '--plugin', gdrt_cuda],
       env: {'GDRT_TEST_BUILD': meson.project_build_root()}, suite: 'device', timeout: 300)
  test('kernels-real-gpu', test_kernels, args: ['--plugin', gdrt_cuda], suite: 'device', timeout: 300)
  if import('fs').exists('cuda/meson.build')
    subdir('cuda')
  endif
endif
