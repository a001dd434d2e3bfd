/* Kernels that tasks queue on their stream, and do not wait for. */
#ifndef GDRT_TESTS_SYSTEM_KERNELS_H
#define GDRT_TESTS_SYSTEM_KERNELS_H

#include "pattern.h"

#ifdef __cplusplus
extern "C" {
#endif

void launch_fill(pattern_t pattern, uint8_t *bytes, void *stream);
void launch_copy(uint8_t *to, const uint8_t *from, uint64_t size, void *stream);
void launch_host_function(void (*function)(void *), void *argument, void *stream);

#ifdef __cplusplus
}
#endif

#endif
