/* A collective exchange of the ranks' own buffers, in place of MPI_Alltoallv. Make one with
 * gdrt_exchange_new, in <gdrt/mpi.h>, and use it for any number of steps, in or outside phases.
 * Every rank starts each step and then waits for it; one thread uses an exchange at a time.
 *
 * A step goes on in the background. It begins once the work queued on `stream` has finished, and
 * what is queued after its wait sees its result. Until then leave its buffers alone.
 * A rank whose call is refused still takes part, so that the step fails on every rank. It
 * need not wait, but its next call on the exchange then does. */
#ifndef GDRT_EXCHANGE_H
#define GDRT_EXCHANGE_H

#include <gdrt/types.h>

typedef struct gdrt_exchange gdrt_exchange_t;

/* Counts and offsets are in items. Their arrays are in host memory, with an entry for each rank.
 * `recv_counts` is written when the step ends, and the others are copied at the call. */
typedef struct gdrt_exchange_desc {
    size_t struct_size;
    size_t item_size;     /* the same on every rank */
    gdrt_memory_t memory; /* of both buffers; GDRT_MEMORY_DEVICE needs a GPU */
    void *stream;         /* a cudaStream_t; NULL is the default one, or for host memory none */

    const void *send;
    const uint64_t *send_counts;
    const uint64_t *send_offsets; /* by default end to end, in rank order */

    void *recv;             /* apart from the pieces sent; or NULL, for gdrt_exchange_items */
    uint64_t recv_capacity; /* in items */
    uint64_t *recv_counts;  /* may be NULL */
    const uint64_t *expected_counts; /* if given, any other count is an error */
    const uint64_t *recv_offsets;    /* by default end to end; needs `expected_counts` */
} gdrt_exchange_desc_t;

#define GDRT_EXCHANGE_DESC(...)                                                                    \
    ((gdrt_exchange_desc_t){.struct_size = sizeof(gdrt_exchange_desc_t), __VA_ARGS__})

/* Records arrive in the order of their senders' ranks, and each sender's in their old order. */
typedef struct gdrt_route_desc {
    size_t struct_size;
    size_t record_size;   /* the same on every rank */
    gdrt_memory_t memory; /* of the records, their destinations and `recv` */
    void *stream;

    const void *records;
    const int32_t *destinations; /* a rank for each record */
    uint64_t n_records;

    void *recv; /* may be `records` itself, or NULL */
    uint64_t recv_capacity;
    uint64_t *recv_counts; /* in host memory; may be NULL */
} gdrt_route_desc_t;

#define GDRT_ROUTE_DESC(...)                                                                       \
    ((gdrt_route_desc_t){.struct_size = sizeof(gdrt_route_desc_t), __VA_ARGS__})

/** Start a step, without waiting for other ranks or for the stream. The status may be ignored,
 *  since the wait gives it again. Fails, and starts nothing, if the last step needs its wait. */
GDRT_API gdrt_status_t gdrt_exchange_start(gdrt_exchange_t *exchange,
                                           const gdrt_exchange_desc_t *desc);

/** The same, for records in any order. Host records are packed in this call, after their stream,
 *  so they and their destinations may be reused on return, unless they are in `recv`. */
GDRT_API gdrt_status_t gdrt_exchange_start_route(gdrt_exchange_t *exchange,
                                                 const gdrt_route_desc_t *desc);

/** Wait until this rank's part of the step has ended, and tell how many items it got.
 *  `n_received` may be NULL. A negative timeout waits for ever; 0 or NaN polls.
 *
 *  GDRT_ERR_TIMEOUT   The step goes on; wait again.
 *  GDRT_ERR_OVERFLOW  `recv` is too small, and is untouched. The step has ended well otherwise:
 *                     both kinds of count are written, and gdrt_exchange_items has the items.
 *  GDRT_ERR_INVALID   `recv` is untouched. On every rank, if one's call was refused, the item sizes
 *                     differ, or one has freed its exchange. For a count that was not expected, on
 *                     its receiver, and on its sender too if every rank gave `expected_counts`. */
GDRT_API gdrt_status_t gdrt_exchange_wait(gdrt_exchange_t *exchange, double timeout_seconds,
                                          uint64_t *n_received);

/** The items of a step whose `recv` was NULL or too small, end to end in the step's memory;
 *  otherwise, or if there are none, NULL. They may be changed, and be a buffer of the next step.
 *  They last until the exchange is freed, or a later step has received its items elsewhere. Work
 *  that reads them must be on that step's stream, or have finished. */
GDRT_API void *gdrt_exchange_items(gdrt_exchange_t *exchange);

/** Register a buffer with the network once, for all the steps that use it. It must stay allocated
 *  until it is unpinned or the exchange is freed. Any other buffer is left to UCX's own cache of
 *  registrations. Not collective, and not during a step. */
GDRT_API gdrt_status_t gdrt_exchange_pin(gdrt_exchange_t *exchange, const void *data, size_t size,
                                         gdrt_memory_t memory);

/** Undo that, for the same `data`. Fails with GDRT_ERR_INVALID if it is not pinned. */
GDRT_API gdrt_status_t gdrt_exchange_unpin(gdrt_exchange_t *exchange, const void *data);

/** Waits for a step that is under way. Not collective, but other ranks' later steps fail.
 *  Accepts NULL, and may be called after the runtime has stopped. */
GDRT_API void gdrt_exchange_free(gdrt_exchange_t *exchange);

#endif
