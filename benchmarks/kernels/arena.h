/* One block of GPU memory, handed out in order, so that no allocation is on the clock. */
#ifndef GDRT_BENCH_KERNELS_ARENA_H
#define GDRT_BENCH_KERNELS_ARENA_H

#include "device/device.h"

#include <stdlib.h>

enum { MOST_OUTPUTS = 64, MOST_COLUMNS = 3 };

typedef struct arena {
    device_t *device;
    kernel_env_t env;
    char *start;
    size_t size, used;
    uint32_t n_columns; /* of each output; all have 8 bytes */
    slab_t outputs[MOST_OUTPUTS];
    array_t columns[MOST_OUTPUTS][MOST_COLUMNS];
    uint64_t bucket_starts[MOST_OUTPUTS][(1 << KERNEL_MAX_BUCKET_BITS) + 1];
} arena_t;

/* Ends the program with the fault's text unless `ok`. */
static inline void insist(bool ok, const fault_t *fault)
{
    if (ok)
        return;
    fprintf(stderr, "gdrt-kernel-bench: %s\n", fault->text);
    exit(EXIT_FAILURE);
}

void arena_open(arena_t *arena, device_t *device, size_t size);
void *arena_take(arena_t *arena, size_t size);
/* Takes back the outputs, and all that was taken since `used` had this value. */
void arena_rewind(arena_t *arena, size_t used);
/* In any direction; it waits. */
void arena_copy(arena_t *arena, void *to, const void *from, size_t size);

#endif
