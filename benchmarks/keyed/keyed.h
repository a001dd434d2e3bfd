/* gdrt-bench groupby and sort, which work on one table of an int64 key and value. */
#ifndef GDRT_BENCH_KEYED_H
#define GDRT_BENCH_KEYED_H

void groupby_register_tasks(void);
int groupby_main(int argc, char **argv);
void sort_register_tasks(void);
int sort_main(int argc, char **argv);

#endif
