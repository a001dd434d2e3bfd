/* Reaching the bytes of an object of any sort, wherever they are now. */
#ifndef GDRT_STORE_ACCESS_H
#define GDRT_STORE_ACCESS_H

#include "store/store.h"

/* A range that lies together in some memory right now, or NULL. Never waits. */
object_t *object_peek(object_t *object, size_t offset, size_t size);

/* The whole, at hand and perhaps scattered, if that takes no copy; or NULL. Never waits. */
object_t *object_find_at_hand(object_t *object);

/* The rest may wait for a disk, so the loop's lock must be free, unless the object is at hand. */

/* The same bytes and metadata at hand, in the memory asked for; they stay there while the result is
 * held. It may be scattered. An empty object is returned as it is. */
object_t *object_open(store_t *store, object_t *object, bool on_device, fault_t *fault);

/* A range keeps all of its object in memory. This takes that excess off `*allowance`, and makes a
 * copy if it is more. */
object_t *object_open_sparingly(store_t *store, object_t *object, bool on_device,
                                uint64_t *allowance, fault_t *fault);

typedef struct copy_target {
    void *data;
    bool on_device;
    gpu_stream_t stream; /* that the copy is queued on, if either side is on the GPU */
} copy_target_t;

/* From an object that is not at hand, the copy is complete on return. */
bool object_read(store_t *store, const object_t *object, size_t offset, size_t size,
                 copy_target_t to, fault_t *fault);
/* The same, on a staging stream, and always complete on return. */
bool object_copy_out(store_t *store, const object_t *object, size_t offset, size_t size, void *to,
                     bool to_device, fault_t *fault);

/* An ordinary copy of a range, complete on return. A copy of the whole has its metadata. */
object_t *object_gather(store_t *store, const object_t *object, size_t offset, size_t size,
                        bool on_device, fault_t *fault);
/* The same without metadata, as a chain of steps, each of which can be spilled to make room for the
 * next. They are cut anywhere, so it is not for a table's frame. The range is not empty. */
object_t *object_gather_in_steps(store_t *store, const object_t *object, size_t offset, size_t size,
                                 bool on_device, fault_t *fault);
/* A shelved copy of the whole, which takes nothing of the budget until it is read. It is for the
 * driver, since a task of its process may hold the budget for as long as it likes. Needs a disk. */
object_t *object_gather_to_disk(store_t *store, const object_t *object, fault_t *fault);

#endif
