/* Running a driver as a client of a standing cluster, which has the kinds of libgdrt-bench.so. */
#ifndef GDRT_BENCH_ATTACH_H
#define GDRT_BENCH_ATTACH_H

#include <gdrt/runtime.h>

void attach_register_tasks(void);

/* Returns the process's status. Under a launcher, only the first rank takes part. */
int attach_and_drive(const char *scheduler_file, int argc, char **argv, gdrt_driver_fn driver);

#endif
