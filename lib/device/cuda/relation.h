/* Tells the GPU where a relation's columns are. */
#ifndef GDRT_DEVICE_CUDA_RELATION_H
#define GDRT_DEVICE_CUDA_RELATION_H

#include "device/cuda/operation.h"
#include "device/cuda/relation_layout.h"

/* Queues one copy, and leaves out the empty slabs. With no rows it only fills in the counts. */
bool relation_upload(operation_t *op, const relation_t *relation, gpu_relation_t *uploaded);

/* Whether all its columns are of plain types, and have no bitmaps. */
bool relation_is_plain(const relation_t *relation);

#endif
