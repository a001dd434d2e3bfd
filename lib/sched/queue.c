#include "sched/queue.h"

#include "base/memory.h"

typedef struct heap_entry {
    int64_t rank, order;
    ticket_t *ticket;
} heap_entry_t;

void queue_init(queue_t *queue, void *owner)
{
    *queue = (queue_t){.owner = owner};
    list_init(&queue->plain);
}

void queue_free(queue_t *queue)
{
    free(queue->heap);
}

static bool precedes(const heap_entry_t *a, const heap_entry_t *b)
{
    return a->rank != b->rank ? a->rank > b->rank : a->order < b->order;
}

static void put(queue_t *queue, size_t slot, heap_entry_t entry)
{
    queue->heap[slot] = entry;
    entry.ticket->slot = slot;
}

/* Puts `entry` in the free `slot`, or as far up or down from it as it belongs. */
static void sift(queue_t *queue, size_t slot, heap_entry_t entry)
{
    const heap_entry_t *heap = queue->heap;
    for (; slot > 1 && precedes(&entry, &heap[slot / 2]); slot /= 2)
        put(queue, slot, heap[slot / 2]);
    for (size_t child; (child = 2 * slot) <= queue->n_heap; slot = child) {
        child += child < queue->n_heap && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &entry))
            break;
        put(queue, slot, heap[child]);
    }
    put(queue, slot, entry);
}

bool queue_push(queue_t *queue, ticket_t *ticket, int64_t rank, bool first)
{
    if (rank == 0) {
        list_push_back(first ? queue->plain.next : &queue->plain, &ticket->link);
        ticket->slot = 0;
    } else if (ARRAY_RESERVE(queue->heap, queue->heap_capacity, queue->n_heap + 2)) {
        queue->pushes++;
        sift(queue, ++queue->n_heap,
             (heap_entry_t){rank, first ? -queue->pushes : queue->pushes, ticket});
    } else {
        return false;
    }
    ticket->queue = queue;
    queue->count++;
    return true;
}

void queue_remove(ticket_t *ticket)
{
    queue_t *queue = ticket->queue;
    if (!ticket->slot)
        list_remove(&ticket->link);
    else if (ticket->slot < queue->n_heap--)
        sift(queue, ticket->slot, queue->heap[queue->n_heap + 1]);
    ticket->queue = NULL;
    queue->count--;
}

ticket_t *queue_first(const queue_t *queue)
{
    if (!queue->count)
        return NULL;
    if (queue->n_heap && (queue->heap[1].rank > 0 || list_is_empty(&queue->plain)))
        return queue->heap[1].ticket;
    return CONTAINER_OF(queue->plain.next, ticket_t, link);
}

ticket_t *queue_late(const queue_t *queue)
{
    if (!list_is_empty(&queue->plain))
        return CONTAINER_OF(queue->plain.prev, ticket_t, link);
    return queue->n_heap ? queue->heap[queue->n_heap].ticket : NULL;
}
