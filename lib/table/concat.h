/* Joining frames end to end in host memory, where there may be no device to do it. */
#ifndef GDRT_TABLE_CONCAT_H
#define GDRT_TABLE_CONCAT_H

#include "table/frame.h"

object_t *frames_concat(store_t *store, const schema_t *schema, object_t *const *parts,
                        size_t n_parts, fault_t *fault);

#endif
