task_kernels = custom_target('task_kernels.o',
                             input: 'task_kernels.cu', output: 'task_kernels.o', depfile: 'task_kernels.d',
                             command: [nvcc_command, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
test_cuda = executable('test-cuda',
                       'main.c', 'bytes_tests.c', 'gpu_tests.c', 'operator_tests.c', task_kernels,
                       'group_tests.c', 'sort_tests.c', rig_sources,
                       '../group_checks.c', '../reference_group.c', '../reference_order.c',
                       include_directories: [public_include, lib_include],
                       dependencies: [cmocka_dep, cudart_dep, threads_dep, dl_dep, m_dep])

if have_emulator
  test('cuda-emulated-gpu', with_emulated_gpus, args: ['2', test_cuda, gdrt_cuda],
       env: emulator_env + {'CUDA_EMULATOR_SEED': '1'}, depends: emulator_libraries,
       suite: 'device', timeout: 900)
endif
test('cuda-real-gpu', test_cuda, args: [gdrt_cuda], suite: 'device', timeout: 900)
