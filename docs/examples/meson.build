# The first program leaves its driver's arguments unused.
example_args = '-Wno-unused-parameter'

foreach name : ['square', 'join']
  executable(name, name + '.c', c_args: example_args, dependencies: gdrt_dep)
endforeach

if openmp_dep.found()
  executable('swarm', 'swarm.c', dependencies: [gdrt_dep, openmp_dep])
endif

if have_cuda
  pipeline_object = custom_target('pipeline.o',
                                  input: 'pipeline.cu', output: 'pipeline.o', depfile: 'pipeline.d',
                                  command: [nvcc_command, '-MD', '-MF', '@DEPFILE@',
                                            '-c', '@INPUT@', '-o', '@OUTPUT@'])
  executable('pipeline', pipeline_object, link_language: 'c', dependencies: [gdrt_dep, cudart_dep])
endif
