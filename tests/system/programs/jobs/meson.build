scenario_dep = declare_dependency(
  link_with: static_library('scenario', 'scenario.c', dependencies: common_dep),
  dependencies: common_dep)

foreach name : ['chains', 'fan_out', 'files', 'folder', 'growing', 'latecomers', 'mixed', 'pressure', 'seats', 'shutdown',
                'supervised', 'survivors', 'waiting', 'watched']
  executable(name, name + '.c', c_args: common_args, dependencies: scenario_dep)
endforeach

executable('drain', 'drain.c', dependencies: [scenario_dep, mpi_dep])
executable('watched_mpi', 'watched_mpi.c', dependencies: [scenario_dep, mpi_dep])
executable('account', 'account.c', dependencies: scenario_dep)
if have_cuda
  executable('bad_gpu', 'bad_gpu.c', dependencies: [scenario_dep, mpi_dep])
endif

jobs_openmp_dep = dependency('openmp', language: 'c', required: false)
if jobs_openmp_dep.found()
  executable('openmp', 'openmp.c', dependencies: [scenario_dep, jobs_openmp_dep])
endif

shared_module('no_shm', 'no_shm.c', override_options: ['b_sanitize=none'])
shared_module('bad_cma', 'bad_cma.c', override_options: ['b_sanitize=none'])
shared_module('odd_disk', 'odd_disk.c', c_args: '-U_FORTIFY_SOURCE', override_options: ['b_sanitize=none'])
executable('spill_files', 'spill_files.c', dependencies: scenario_dep)
if have_cuda and cc.has_header('nvtx3/nvToolsExt.h', dependencies: cuda_headers_dep)
  shared_module('nvtx_tool', 'nvtx_tool.c', dependencies: cuda_headers_dep, override_options: ['b_sanitize=none'])
endif
