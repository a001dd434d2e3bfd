/* Making inputs for tasks of the caller's data, from any thread. A call that cannot be made gives
 * failed futures. The first three copy host memory before they return. */
#ifndef GDRT_DATA_H
#define GDRT_DATA_H

#include <gdrt/types.h>

/** The data stays in this process, and goes to a worker when a task there needs it. */
GDRT_API gdrt_future_t *gdrt_put(gdrt_t *rt, const void *data, size_t size);

/** The data starts down a tree to every node at once. The workers of a node share one copy. */
GDRT_API gdrt_future_t *gdrt_broadcast(gdrt_t *rt, const void *data, size_t size);

/** Cut an array, in order, into `n_pieces` whose item counts differ by at most one, and move piece
 *  i to worker i modulo the worker count. Workers that have gone for good are skipped. Writes each
 *  piece's future to `pieces`. `n_pieces` is at least 1. */
GDRT_API gdrt_status_t gdrt_scatter(gdrt_t *rt, const void *items, size_t item_size, size_t count,
                                    uint32_t n_pieces, gdrt_future_t **pieces);

/** Lend a buffer to tasks, without a copy and without waiting. It is read once the work queued on
 *  `stream`, a cudaStream_t, has finished; NULL is the default stream, or for host memory none.
 *  Leave it unchanged until gdrt_withdraw or gdrt_phase_end gives it back, or the runtime stops.
 *  GDRT_MEMORY_DEVICE needs a GPU on this rank. A task cannot publish. Only up to 1 KiB of host
 * memory, or what many workers read, is copied. */
GDRT_API gdrt_future_t *gdrt_publish(gdrt_t *rt, const void *data, size_t size,
                                     gdrt_memory_t memory, void *stream);

/** Release a future of gdrt_publish, and get one that becomes ready when the buffer is yours again:
 *  once its tasks have ended, and any other reference has been released. The new future is empty,
 *  and cannot be an input; release it too. Any other future is released as well, and gives one
 *  that has failed with GDRT_ERR_INVALID. */
GDRT_API gdrt_future_t *gdrt_withdraw(gdrt_future_t *published);

#endif
