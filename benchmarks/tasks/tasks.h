/* gdrt-bench tasks: what a task costs. */
#ifndef GDRT_BENCH_TASKS_H
#define GDRT_BENCH_TASKS_H

int tasks_main(int argc, char **argv);

#endif
