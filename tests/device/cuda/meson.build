task_kernels = custom_target('task_kernels.o',
                             input: 'task_kernels.cu', output: 'task_kernels.o', depfile: 'task_kernels.d',
                             command: [nvcc_command, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
test_cuda = executable('test-cuda',
                       'main.c', 'gpu_tests.c', 'operator_tests.c', task_kernels,
                       '../reference.c', '../rig.c', '../sample.c',
                       include_directories: [public_include, lib_include],
                       dependencies: [cmocka_dep, cudart_dep, threads_dep, dl_dep])

test('cuda-emulated-gpu', find_program('sh'),
     args: [meson.project_source_root() / 'tests/with-emulated-gpus', '2', test_cuda, gdrt_cuda],
     env: {'GDRT_TEST_BUILD': meson.project_build_root(), 'CUDA_EMULATOR_SEED': '1'},
     suite: 'device', timeout: 300)
test('cuda-real-gpu', test_cuda, args: [gdrt_cuda], suite: 'device', timeout: 300)
