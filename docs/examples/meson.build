# The first program leaves its driver's arguments unused.
example_args = '-Wno-unused-parameter'

foreach name : ['square', 'join']
  executable(name, name + '.c', c_args: example_args, dependencies: gdrt_dep)
endforeach

executable('cluster_client', 'cluster_client.c', dependencies: gdrt_dep)
shared_module('cluster_tasks', 'cluster_tasks.c', name_prefix: '', dependencies: gdrt_dep)

executable('sweep', 'sweep.c', dependencies: [gdrt_dep, mpi_dep])

if openmp_dep.found()
  executable('swarm', 'swarm.c', dependencies: [gdrt_dep, openmp_dep])
  executable('particles', 'particles.c', dependencies: [gdrt_dep, mpi_dep, openmp_dep])
  executable('particles_plain', 'particles_plain.c', dependencies: [mpi_dep, openmp_dep])
endif

if have_cuda
  # A custom target takes no dependencies, so nvcc is told where <mpi.h> is. The define leaves out
  # MPI's C++ bindings, which need a library of their own.
  nvcc_mpi_args = ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX']
  foreach arg : mpi_include_args
    nvcc_mpi_args += ['-isystem', arg.substring(8)]
  endforeach

  foreach name, uses_mpi : {'pipeline': false, 'particles_cuda': true}
    object = custom_target(name + '.o',
                           input: name + '.cu', output: name + '.o', depfile: name + '.d',
                           command: [nvcc_command, uses_mpi ? nvcc_mpi_args : [],
                                     '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
    executable(name, object, link_language: 'c',
               dependencies: [gdrt_dep, cudart_dep, uses_mpi ? mpi_dep : []])
  endforeach
endif

# Arrow C++ is the system's, or else the one in the pyarrow wheel that tests/run installs.
if add_languages('cpp', native: false, required: false)
  parquet_dep = dependency('parquet', version: '>=21', method: 'pkg-config', required: false,
                           include_type: 'system')
  wheel_folder = ''
  venv_python = find_program(meson.project_source_root() / '.venv/bin/python', required: false)
  if not parquet_dep.found() and venv_python.found()
    # The requirements are named so that Meson looks again when they change.
    search = run_command(venv_python, files('parquet_wheel.py', '../../tests/requirements.txt'),
                         check: true)
    if search.stdout() != ''
      found = search.stdout().strip().split('\n')
      wheel_folder = found[0]
      parquet_dep = declare_dependency(compile_args: ['-isystem', wheel_folder / 'include'],
                                       link_args: [found[1], found[2]])
    endif
  endif
  if parquet_dep.found()
    # The work is done in the libraries, and optimising Arrow's headers is slow.
    executable('parquet', 'parquet.cpp', dependencies: [gdrt_dep, parquet_dep],
               build_rpath: wheel_folder, override_options: ['cpp_std=c++20', 'optimization=0'])
  endif
endif
