/* gdrt-bench exchange: libgdrt inside an MPI program, beside the MPI calls that it replaces. */
#ifndef GDRT_BENCH_EXCHANGE_H
#define GDRT_BENCH_EXCHANGE_H

int exchange_main(int argc, char **argv);

#endif
