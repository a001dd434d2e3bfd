/* Runs one operator on any device: uploads samples, plays the operator's caller, and downloads
 * the outputs. Each column and scratch block is an allocation of its own, so that
 * AddressSanitizer and the GPU emulator see overruns. */
#ifndef GDRT_TESTS_DEVICE_RIG_H
#define GDRT_TESTS_DEVICE_RIG_H

#include "device/device.h"
#include "sample.h"

typedef struct rig {
    device_t *device;
    char label[48];
    unsigned failing_request; /* above 0, this request for scratch or an output is refused */

    /* About the last run. */
    unsigned requests;
    size_t peak_scratch;
    fault_t fault;
} rig_t;

/* On success the caller owns `output`. It has a slab for each partition, empty if not made. */
bool rig_partition(rig_t *rig, const sample_t *input, uint32_t n_partitions, bool for_join,
                   sample_t *output);
bool rig_join(rig_t *rig, const sample_t *left, const sample_t *right, uint32_t n_partitions,
              sample_t *output);

#endif
