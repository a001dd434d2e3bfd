/* Moves samples to and from any device's memory. A failure ends the test. */
#ifndef GDRT_TESTS_DEVICE_RIG_MEMORY_H
#define GDRT_TESTS_DEVICE_RIG_MEMORY_H

#include "device/device.h"
#include "sample.h"

enum { GARBAGE = 0xa5 };

/* Aligned and padded to KERNEL_ALIGNMENT. */
void *device_allocate(device_t *device, size_t size);
void device_release(device_t *device, void *block);
void device_drain(device_t *device);

/* It shares the sample's types, keys and bucket_starts. */
relation_t device_upload(device_t *device, const sample_t *sample);
void device_release_upload(device_t *device, const relation_t *relation);

/* Replaces each buffer, which came from device_allocate, with a copy in host memory. */
void device_download(device_t *device, sample_t *sample);

#endif
