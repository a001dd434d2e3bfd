/* Making inputs for tasks of host memory, from any thread of the driver or of a task.
 * The data is copied before a call returns. One that cannot be made gives failed futures. */
#ifndef GDRT_DATA_H
#define GDRT_DATA_H

#include <gdrt/types.h>

/** The data stays in this process, and goes to a worker when a task there needs it. */
GDRT_API gdrt_future_t *gdrt_put(gdrt_t *rt, const void *data, size_t size);

/** The data starts down a tree to every node at once. The workers of a node share one copy. */
GDRT_API gdrt_future_t *gdrt_broadcast(gdrt_t *rt, const void *data, size_t size);

/** Cut an array, in order, into `n_pieces` whose item counts differ by at most one, and move piece
 *  i to worker i modulo the worker count. Writes each piece's future to `pieces`. */
GDRT_API gdrt_status_t gdrt_scatter(gdrt_t *rt, const void *items, size_t item_size, size_t count,
                                    uint32_t n_pieces, gdrt_future_t **pieces);

#endif
