/* gdrt-bench merge: the workload of dask-cuda's local_cudf_merge.py, so that figures compare. */
#ifndef GDRT_BENCH_MERGE_H
#define GDRT_BENCH_MERGE_H

void merge_register_tasks(void);
int merge_main(int argc, char **argv);

#endif
