/* Making frames of a producer's batches, within the budget. A batch of up to a third of it is used
 * in place and counted, and small ones are copied together. A larger one is copied in steps, since
 * spilling a part of it would free nothing. */
#ifndef GDRT_TABLE_INTAKE_H
#define GDRT_TABLE_INTAKE_H

#include "client/task.h"
#include "table/arrow/source.h"

#define ALL_ROWS UINT64_MAX

/* A partition of the source's next rows, shelved. A task's is made in its device memory, and its
 * lock must be free. */
object_t *intake_rows(arrow_source_t *source, uint64_t rows, fault_t *fault);

/* Takes over a frame and shelves it. Fails if it is NULL, with `fault` left as it is. */
bool frames_add(store_t *store, blocks_t *frames, object_t *frame, fault_t *fault);
/* A partition of any number of frames. */
object_t *frames_chain(store_t *store, const schema_t *schema, const blocks_t *frames,
                       fault_t *fault);

#endif
