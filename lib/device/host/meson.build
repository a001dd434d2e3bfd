host_device_sources = files(
  'hash_table.c',
  'host.c',
  'join.c',
  'join_gather.c',
  'match_log.c',
  'partition.c',
  'rows.c',
  'scatter.c',
  'simd_avx2.c',
  'simd_avx512.c',
  'simd_portable.c',
  'team.c',
)
