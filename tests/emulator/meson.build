have_emulator = false
if not have_cuda
  subdir_done()
endif

emulator_python = find_program('python3', version: '>=3.10', required: false)
if not emulator_python.found()
  message('Leaving out the CUDA emulator, which needs Python 3.10 or later')
  subdir_done()
endif

# Past any version manager's shim, which is slow and may choose differently at run time.
emulator_interpreter = run_command(emulator_python, '-c', 'import sys; print(sys.executable)',
                                   check: true).stdout().strip()
configure_file(output: 'build_paths.h', configuration: {
  'EMULATOR_SOURCE_DIR': '"@0@"'.format(meson.current_source_dir()),
  'EMULATOR_BUILD_DIR': '"@0@"'.format(meson.current_build_dir()),
  'EMULATOR_PYTHON': '"@0@"'.format(emulator_interpreter),
  'EMULATOR_COMPILER': '"@0@"'.format('", "'.join(cc.cmd_array())),
})
emulator_exports = configure_file(input: 'cudart/exports.map.in', output: 'exports.map',
                                  configuration: {'MAJOR': cuda_major})

# Both libraries are preloaded into launchers and shells too, which have no sanitizer runtime.
emulator_options = ['b_sanitize=none']

emulated_cudart = shared_library(
  'cudart',
  files('cudart/api_copy.c', 'cudart/api_device.c', 'cudart/api_errors.c', 'cudart/api_event.c',
        'cudart/api_launch.c', 'cudart/api_memory.c', 'cudart/api_stream.c', 'cudart/call_log.c',
        'cudart/collectives.c', 'cudart/context.c', 'cudart/device_memory.c',
        'cudart/device_printf.c', 'cudart/fatbin.c', 'cudart/grid.c', 'cudart/host_memory.c',
        'cudart/machine.c', 'cudart/module.c', 'cudart/stream.c', 'cudart/support.c',
        'cudart/transfer.c', 'cudart/translate.c', 'cudart/watch.c'),
  soversion: cuda_major,
  include_directories: 'ptx2c',
  dependencies: [cuda_headers_dep, threads_dep, dl_dep],
  link_args: '-Wl,--version-script=' + meson.current_build_dir() / 'exports.map',
  link_depends: emulator_exports,
  override_options: emulator_options)

cuda_aware_ucx = shared_library(
  'cuda-aware-ucx', 'ucx/cuda_aware.c',
  include_directories: 'cudart',
  dependencies: [ucx_dep.partial_dependency(compile_args: true, includes: true), threads_dep, dl_dep],
  link_with: emulated_cudart,
  override_options: emulator_options)

# For tests that run on emulated GPUs.
have_emulator = true
with_emulated_gpus = find_program('../with-emulated-gpus')
emulator_libraries = [emulated_cudart, cuda_aware_ucx]
emulator_env = {'GDRT_TEST_BUILD': meson.project_build_root()}
