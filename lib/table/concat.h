/* Copying the rows of a pile into one frame. It runs no kernel, since there may be no device, and
 * beside the result it needs only a small buffer. */
#ifndef GDRT_TABLE_CONCAT_H
#define GDRT_TABLE_CONCAT_H

#include "client/results.h"
#include "table/pile.h"

/* With a `remote`, the parts' objects only describe its result, and the bytes are fetched from
 * there; the caller has then borrowed the client. The result is complete on return. */
object_t *pile_concat(store_t *store, const pile_t *pile, const result_t *remote, bool on_device,
                      fault_t *fault);

/* What the strings of a part take, which its metadata tells only on average. */
bool part_count_bytes(store_t *store, const schema_t *schema, const part_t *part,
                      const result_t *remote, uint64_t *n_bytes, fault_t *fault);

#endif
