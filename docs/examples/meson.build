# The first program leaves its driver's arguments unused.
example_args = '-Wno-unused-parameter'

foreach name : ['square', 'join']
  executable(name, name + '.c', c_args: example_args, dependencies: gdrt_dep)
endforeach
