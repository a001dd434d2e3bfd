/* gdrt-bench groupby and sort, which work on one table of an int64 key and value. */
#ifndef GDRT_BENCH_KEYED_H
#define GDRT_BENCH_KEYED_H

int groupby_main(int argc, char **argv);
int sort_main(int argc, char **argv);

#endif
