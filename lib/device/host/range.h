/* Moves rows into the ranges between some splitters. */
#ifndef GDRT_DEVICE_HOST_RANGE_H
#define GDRT_DEVICE_HOST_RANGE_H

#include "device/host/host.h"

/* As partition_by_range, but each output takes 1 << bucket_bits of the ranges, as its buckets. */
bool scatter_by_range(const host_call_t *call, const relation_t *input, const range_spec_t *spec,
                      uint32_t bucket_bits);

#endif
