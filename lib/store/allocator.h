/* An allocator of the application's, whose blocks are made to look like a pool's. */
#ifndef GDRT_STORE_ALLOCATOR_H
#define GDRT_STORE_ALLOCATOR_H

#include "device/device.h"

/* A zeroed one stands for none. */
typedef struct allocator {
    void *(*allocate)(void *state, size_t size);
    void (*release)(void *state, void *block, size_t size);
    void *state;
} allocator_t;

/* `device` is NULL for host memory, and is otherwise made current for the allocator.
 * The block is aligned to KERNEL_ALIGNMENT. */
void *allocator_take(const allocator_t *allocator, device_t *device, size_t size, fault_t *fault);
void allocator_give(const allocator_t *allocator, device_t *device, void *block, size_t size);

#endif
