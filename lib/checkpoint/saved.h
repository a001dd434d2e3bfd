/* An object as a record of the ledger. The payload is its metadata and then its bytes. */
#ifndef GDRT_CHECKPOINT_SAVED_H
#define GDRT_CHECKPOINT_SAVED_H

#include "checkpoint/ledger.h"
#include "store/store.h"

enum { SAVED_STEP = 1 << 20 }; /* how much is written or read at a time */

/* These numbers are on disk. */
typedef enum saved_home {
    SAVED_NOWHERE = 0, /* there is no such record */
    SAVED_INLINE = 1,
    SAVED_HOST = 2,
    SAVED_DEVICE = 3,
} saved_home_t;

/* All that it takes to bring one back. Plain data, for messages. */
typedef struct saved {
    ledger_place_t place;
    uint64_t meta_size;
    uint64_t home;
} saved_t;

static inline uint64_t saved_size(const saved_t *saved)
{
    return saved->place.size - saved->meta_size;
}

/* Whether it names a record, and its numbers agree. */
bool saved_is_sound(const saved_t *saved);
/* SAVED_NOWHERE for NULL, and for an entry that makes no sense. */
saved_t saved_from_entry(const ledger_entry_t *entry);

/* These wait for the file system. */

/* Takes the object a step at a time, from wherever it lies. `saved` has its home, and gets the
 * rest.
 */
bool saved_write(ledger_writer_t *writer, store_t *store, ledger_type_t type, ledger_key_t key,
                 const object_t *object, saved_t *saved, fault_t *fault);
/* Into the memory that it came from, or a lower tier if that has no room. */
object_t *saved_read(const char *folder, store_t *store, const saved_t *saved, fault_t *fault);

#endif
