/* Turns lists of groups into an operator's outputs. */
#ifndef GDRT_DEVICE_HOST_GROUP_OUTPUT_H
#define GDRT_DEVICE_HOST_GROUP_OUTPUT_H

#include "device/host/grouper.h"

typedef struct group_layout {
    uint32_t n_outputs;
    uint32_t lists_per_output;
    uint32_t bucket_bits; /* above 0, an output's lists are its buckets */
    bool makes_empty;     /* an output with no rows */
} group_layout_t;

/* The outputs are those of `call`. The lists count through all of them. */
bool group_output(const host_call_t *call, const grouping_t *grouping, const records_t *lists,
                  group_layout_t layout);

#endif
