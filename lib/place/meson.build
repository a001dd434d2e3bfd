place_sources = files(
  'apply.c',
  'cores.c',
  'cpus.c',
  'gpus.c',
  'matching.c',
  'observe.c',
  'openmp.c',
  'plan.c',
  'topology.c',
)
