/* The resident size of this process, or 0 if /proc cannot be read. */
#ifndef GDRT_BENCH_RESIDENT_H
#define GDRT_BENCH_RESIDENT_H

#include <stdint.h>

uint64_t resident_bytes(void);
uint64_t resident_peak_bytes(void);

#endif
