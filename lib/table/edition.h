/* Reading a partition that may be lost and rebuilt. The new one has the same rows, but perhaps in
 * another order or other frames. So in a job that survives, this process keeps a digest of what it
 * has handed out, and goes on only with an edition that agrees. */
#ifndef GDRT_TABLE_EDITION_H
#define GDRT_TABLE_EDITION_H

#include "table/inputs.h"
#include "table/table.h"

/* One attempt, with the client borrowed. It notes what it is about to hand out, and leaves nothing
 * changed if it fails. */
typedef bool edition_fn(void *context, const result_t *partition, fault_t *fault);

/* For a partition that table_await_rows has accepted. Tries again after each loss. */
bool edition_read(const gdrt_table_t *table, uint32_t index, edition_fn *attempt, void *context,
                  fault_t *fault);
/* Likewise, all its rows, as cursor_whole gives them. `frame` lasts as long as object and table. */
object_t *edition_whole(const gdrt_table_t *table, uint32_t index, bool on_device, frame_t *frame,
                        fault_t *fault);

/* The rows before `first` have been noted. These fail if another thread has left that edition. */
bool edition_note_column(const result_t *partition, const schema_t *schema, uint32_t column,
                         const array_t *array, uint64_t first, uint64_t rows, fault_t *fault);
bool edition_note_rows(const result_t *partition, const opened_t *rows, uint64_t first,
                       fault_t *fault);

#endif
