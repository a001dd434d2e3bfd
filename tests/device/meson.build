rig_sources = files(
  'reference.c',
  'reference_values.c',
  'rig.c',
  'rig_memory.c',
  'sample.c',
  'sample_cells.c',
  'sample_values.c',
)
kernel_test_sources = files(
  'fold_tests.c',
  'group_checks.c',
  'group_tests.c',
  'host_tests.c',
  'join_check.c',
  'join_tests.c',
  'join_type_tests.c',
  'main.c',
  'partition_tests.c',
  'pick_tests.c',
  'range_tests.c',
  'reference_group.c',
  'reference_order.c',
  'route_rig.c',
  'route_tests.c',
  'sort_tests.c',
)
test_kernels = executable('test-kernels', kernel_test_sources, rig_sources,
                          dependencies: [gdrt_internal_dep, cmocka_dep])
# The emulator compiles each kernel when it is first launched, which takes most of a first run.
test('kernels-host', test_kernels, suite: 'device', timeout: 900)

if have_emulator
  test('kernels-emulated-gpu', with_emulated_gpus, args: ['1', test_kernels, '--plugin', gdrt_cuda],
       env: emulator_env + {'CUDA_EMULATOR_FAIL': 'overlap'}, depends: emulator_libraries,
       suite: 'device', timeout: 900)
  test('routing-emulated-gpu-seeded', with_emulated_gpus,
       args: ['1', test_kernels, '--plugin', gdrt_cuda, 'route_*'],
       env: emulator_env + {'CUDA_EMULATOR_SEED': '1'}, depends: emulator_libraries,
       suite: 'device', timeout: 900)
endif
if have_cuda
  test('kernels-real-gpu', test_kernels, args: ['--plugin', gdrt_cuda], suite: 'device', timeout: 900)
  subdir('cuda')
endif
