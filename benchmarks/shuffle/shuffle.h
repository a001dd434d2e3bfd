/* gdrt-bench shuffle: an all-to-all exchange of bytes, beside MPI_Alltoallv. */
#ifndef GDRT_BENCH_SHUFFLE_H
#define GDRT_BENCH_SHUFFLE_H

int shuffle_main(int argc, char **argv);

#endif
