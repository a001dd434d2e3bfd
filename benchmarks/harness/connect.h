/* Connecting every pair of workers, so that no run pays for it. */
#ifndef GDRT_BENCH_CONNECT_H
#define GDRT_BENCH_CONNECT_H

#include <gdrt/types.h>
#include <stdbool.h>

void connect_register_tasks(void);
bool connect_all_workers(gdrt_t *rt);

#endif
