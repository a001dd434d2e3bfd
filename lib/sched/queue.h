/* Ready tasks, highest rank first. Most tasks have rank 0 and are kept in a plain list, so only
 * programs that use priorities or nesting pay for a heap. */
#ifndef GDRT_SCHED_QUEUE_H
#define GDRT_SCHED_QUEUE_H

#include "base/list.h"

#include <stdint.h>

/* Part of whatever is queued. */
typedef struct ticket {
    list_t link;         /* free for other uses while `queue` is NULL */
    struct queue *queue; /* that holds it */
    size_t slot;         /* in the heap, from 1; 0 in the list */
} ticket_t;

typedef struct queue {
    list_t plain;
    struct heap_entry *heap;
    size_t n_heap, heap_capacity;
    size_t count;
    int64_t pushes;
    void *owner;
} queue_t;

void queue_init(queue_t *queue, void *owner);
void queue_free(queue_t *queue);

/* Behind those of equal rank, or with `first` ahead of them. False when out of memory. */
bool queue_push(queue_t *queue, ticket_t *ticket, int64_t rank, bool first);
void queue_remove(ticket_t *ticket);

/* These are NULL for an empty queue. */
ticket_t *queue_first(const queue_t *queue);
/* One that is far from its turn. */
ticket_t *queue_late(const queue_t *queue);

#endif
