# The first program leaves its driver's arguments unused.
example_args = '-Wno-unused-parameter'

foreach name : ['square', 'join']
  executable(name, name + '.c', c_args: example_args, dependencies: gdrt_dep)
endforeach

executable('sweep', 'sweep.c', dependencies: [gdrt_dep, mpi_dep])

if openmp_dep.found()
  executable('swarm', 'swarm.c', dependencies: [gdrt_dep, openmp_dep])
  executable('particles', 'particles.c', dependencies: [gdrt_dep, mpi_dep, openmp_dep])
  executable('particles_plain', 'particles_plain.c', dependencies: [mpi_dep, openmp_dep])
endif

if have_cuda
  # A custom target takes no dependencies, so nvcc is told where <mpi.h> is. The define leaves out
  # MPI's C++ bindings, which need a library of their own.
  nvcc_mpi_args = ['-DOMPI_SKIP_MPICXX']
  foreach folder : mpi_dep.get_variable(configtool: 'showme:incdirs', pkgconfig: 'includedir').split()
    nvcc_mpi_args += folder == '/usr/include' ? [] : ['-isystem', folder]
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
