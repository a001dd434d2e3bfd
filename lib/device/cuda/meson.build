# Meson's own CUDA language would make nvcc the linker, and lose header dependencies and hidden
# visibility, so kernels are compiled by custom_target.
fs = import('fs')
have_cuda = false
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
if not nvcc.found()
  subdir_done()
endif

cuda_problem = ''
cuda_major = 0
nvcc_banner = run_command(nvcc, '--version', check: false).stdout()
if nvcc_banner.contains('release ')
  cuda_major = nvcc_banner.split('release ')[1].split('.')[0].to_int()
endif
nvcc_probe = ['-x', 'cu', '-std=c++17', '-Wno-deprecated-gpu-targets', '-c', '/dev/null',
              '-o', meson.current_build_dir() / 'probe.o']
if cuda_major < 12
  cuda_problem = 'it is not the nvcc of CUDA 12 or later'
else
  nvcc_trial = run_command(nvcc, nvcc_probe, check: false)
  if nvcc_trial.returncode() != 0
    cuda_problem = ('it cannot compile an empty file (NVCC_CCBIN names another host compiler):\n' +
                    nvcc_trial.stderr().strip())
  endif
endif

# nvcc knows its toolkit's layout, even behind a link or a wrapper script. Where it names no
# folder, as on Debian, the toolkit is on the C compiler's own search path.
cuda_include_args = []
cudart_link_args = []
if cuda_problem == ''
  foreach line : run_command(nvcc, '--dryrun', nvcc_probe, check: false).stderr().split('\n')
    if line.startswith('#$ INCLUDES=') or line.startswith('#$ LIBRARIES=')
      foreach word : line.replace('=', ' ').replace('"', ' ').split()
        folder = word.substring(2)
        if word.startswith('-I') and folder != '/usr/include'
          cuda_include_args += '-isystem' + folder
        elif word.startswith('-L') and fs.exists(folder / 'libcudart.so')
          # A RUNPATH, unlike an RPATH, gives way to LD_LIBRARY_PATH.
          cudart_link_args += ['-L' + folder, '-Wl,-rpath,' + folder, '-Wl,--enable-new-dtags']
        endif
      endforeach
    endif
  endforeach
  # nvcc's launch stubs guard their statics with the C++ runtime.
  cudart_link_args += ['-lcudart', '-lstdc++']
  if not cc.links('#include <cuda_runtime_api.h>\nint main(void) { return cudaGetLastError(); }',
                  args: cuda_include_args + cudart_link_args, name: 'the CUDA runtime')
    cuda_problem = 'its runtime library and headers do not work with ' + cc.get_id()
  endif
endif

if cuda_problem != ''
  cuda_problem = 'cannot use @0@: @1@'.format(nvcc.full_path(), cuda_problem)
  if get_option('cuda').enabled()
    error(cuda_problem)
  endif
  message('Leaving out the CUDA plug-in; ' + cuda_problem)
  subdir_done()
endif

cuda_headers_dep = declare_dependency(compile_args: cuda_include_args)
cudart_dep = declare_dependency(dependencies: cuda_headers_dep, link_args: cudart_link_args)

nvcc_targets = run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
gpu_archs = get_option('gpu_archs')
if gpu_archs.length() == 0
  foreach arch : ['70', '75', '80', '90', '100']
    if 'sm_' + arch in nvcc_targets
      gpu_archs += arch
    endif
  endforeach
endif

# The kernels need nothing newer than Volta, so the oldest target's PTX serves for all of them. It
# is embedded too, for later cards and, uncompressed, for the tests' emulator.
oldest_arch = 0
gpu_codes = []
foreach arch : gpu_archs
  if 'sm_' + arch not in nvcc_targets or arch.to_int() < 70
    error('gpu_archs takes numbers from 70 up, such as 80,90, not "@0@"; this nvcc knows @1@'.format(
          arch, ' '.join(nvcc_targets)))
  endif
  if oldest_arch == 0 or arch.to_int() < oldest_arch
    oldest_arch = arch.to_int()
  endif
  gpu_codes += 'sm_' + arch
endforeach

nvcc_command = [
  nvcc, '-std=c++17', '-O3', '--no-compress', '-Wno-deprecated-gpu-targets',
  '-gencode', 'arch=compute_@0@,code=[compute_@0@,@1@]'.format(oldest_arch, ','.join(gpu_codes)),
  '-Xcompiler', '-fPIC,-fvisibility=hidden,-Wall,-Wextra',
  '-I' + meson.project_source_root() / 'include', '-I' + meson.project_source_root() / 'lib',
]
if get_option('werror')
  nvcc_command += ['-Werror', 'all-warnings', '-Xcompiler', '-Werror']
endif

cuda_plugin_sources = files(
  'distribute.c', 'errors.c', 'gather.c', 'gpu.c', 'join.c', 'join_output.c', 'operation.c',
  'partition.c', 'passes.c', 'pick.c', 'plugin.c', 'relation.c', 'route.c',
)
cuda_kernel_names = [
  'gather_bytes', 'gather_values', 'join_expand', 'join_table', 'partition_count', 'partition_hash',
  'partition_scatter', 'route_scatter', 'scan',
]
cuda_plugin_sources += files('fold.c', 'group.c', 'grouping.c', 'range.c', 'sort.c', 'sort_plan.c')
cuda_kernel_names += [
  'fold_rows', 'fold_store', 'group_number', 'group_table', 'range_search', 'sort_fields',
  'sort_radix', 'sort_runs',
]
foreach name : cuda_kernel_names
  cuda_plugin_sources += custom_target(name + '.o',
                                       input: name + '.cu', output: name + '.o', depfile: name + '.d',
                                       command: [nvcc_command, '-MD', '-MF', '@DEPFILE@',
                                                 '-c', '@INPUT@', '-o', '@OUTPUT@'])
endforeach
cuda_plugin_deps = [cudart_dep, threads_dep, dl_dep]
have_cuda = true
