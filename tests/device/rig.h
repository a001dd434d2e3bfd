/* Runs one operator on any device: uploads samples, plays the operator's caller, and downloads
 * the outputs. Each column and scratch block is an allocation of its own, so that
 * AddressSanitizer and the GPU emulator see overruns. A slab with an odd number of rows is uploaded
 * as an application might hold it: without padding, and aligned no more than it must be. */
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

/* On success the caller owns `output`. It has a slab for each output that the operator may make,
 * whose `columns` are NULL if it did not. Its keys are where the input's have gone. */
bool rig_partition(rig_t *rig, const sample_t *input, partition_spec_t spec, sample_t *output);
/* `splitters` has one slab. */
bool rig_partition_by_range(rig_t *rig, const sample_t *input, const key_order_t *orders,
                            const sample_t *splitters, const uint64_t *tie_rows, sample_t *output);
bool rig_join(rig_t *rig, const sample_t *left, const sample_t *right, join_spec_t spec,
              sample_t *output);
bool rig_group(rig_t *rig, const sample_t *input, group_spec_t spec, sample_t *output);
bool rig_sort(rig_t *rig, const sample_t *input, const key_order_t *orders, sample_t *output);
bool rig_pick(rig_t *rig, const sample_t *input, const uint64_t *rows, uint64_t n_rows,
              sample_t *output);

/* Repeats a call of one of those, refusing each request for memory in turn, until it succeeds. */
#define RIG_REFUSE_EACH_REQUEST(rig, call)                                                         \
    for ((rig)->failing_request = 1; rig_was_refused(rig, call); (rig)->failing_request++)         \
    continue
bool rig_was_refused(rig_t *rig, bool succeeded);

#endif
