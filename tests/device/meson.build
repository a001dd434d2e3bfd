test_kernels = executable('test-kernels',
                          'main.c', 'partition_tests.c', 'join_tests.c', 'host_tests.c',
                          'route_tests.c', 'reference.c', 'rig.c', 'route_rig.c', 'sample.c',
                          dependencies: [gdrt_internal_dep, cmocka_dep])
test('kernels-host', test_kernels, suite: 'device', timeout: 300)

if have_emulator
  test('kernels-emulated-gpu', with_emulated_gpus, args: ['1', test_kernels, '--plugin', gdrt_cuda],
       env: emulator_env, depends: emulator_libraries, suite: 'device', timeout: 300)
  test('routing-emulated-gpu-seeded', with_emulated_gpus,
       args: ['1', test_kernels, '--plugin', gdrt_cuda, 'route_*'],
       env: emulator_env + {'CUDA_EMULATOR_SEED': '1'}, depends: emulator_libraries,
       suite: 'device', timeout: 300)
endif
if have_cuda
  test('kernels-real-gpu', test_kernels, args: ['--plugin', gdrt_cuda], suite: 'device', timeout: 300)
  subdir('cuda')
endif
