/* The checkpoint folder on disk: append-only logs of keyed records, one log for each writing
 * process of each run. docs/checkpoint-format.md has the layout.
 *
 * One process opens the folder, as a ledger_t: it holds the lock, the index and the named state.
 * Any process that has been told the run can write a log, and any that has been told a place can
 * read what is there. All of it waits for the file system, so keep it off the loop's thread,
 * except where noted. Errors of the system have GDRT_ERR_SYSTEM, and name the path. */
#ifndef GDRT_CHECKPOINT_LEDGER_H
#define GDRT_CHECKPOINT_LEDGER_H

#include "base/fault.h"

#include <stddef.h>
#include <stdint.h>

enum {
    LEDGER_META_MAX = 60000,
    LEDGER_SMALL_PAYLOAD = 1024, /* up to this, the index holds the payload too */
};

/* These numbers are on disk. Each type has keys of its own. */
typedef enum ledger_type {
    LEDGER_OUTPUT = 1,
    LEDGER_MANIFEST = 2,
    LEDGER_STATE = 3, /* only through ledger_save_state */
} ledger_type_t;

typedef struct ledger_key {
    uint64_t low, high;
} ledger_key_t;

/* What a writer must be told. Plain data, for messages. */
typedef struct ledger_run {
    uint64_t folder_id, number;
} ledger_run_t;

/* Where a payload is, and what it must be. Plain data, for messages. */
typedef struct ledger_place {
    uint64_t run, log; /* name the file */
    uint64_t offset, size, checksum;
} ledger_place_t;

typedef struct ledger_record {
    ledger_type_t type;
    ledger_key_t key;
    const void *meta; /* in a byte order of the caller's fixing; not aligned */
    size_t meta_size;
    uint64_t size; /* of the payload */
} ledger_record_t;

typedef struct ledger_entry {
    ledger_record_t record;
    ledger_place_t place;
    const void *payload; /* verified; NULL if it is not small, and then it may yet prove damaged */
} ledger_entry_t;

/* The folder. */

typedef struct ledger ledger_t;

/* Makes the folder if need be, takes its lock and reads the index. Damage is passed over with a
 * warning. A newer format, or a folder in use, fails with GDRT_ERR_INVALID and is left untouched.
 * If another host's lock may be dead, this watches it for up to 15 s, and says so. */
ledger_t *ledger_open(const char *folder, fault_t *fault);
/* Syncs the named state and gives up the lock. Close this run's writers first. Accepts NULL. */
void ledger_close(ledger_t *ledger);

/* These four wait for nothing, and are for any thread. */
const char *ledger_folder(const ledger_t *ledger); /* absolute */
ledger_run_t ledger_run(const ledger_t *ledger);
/* The newest output or manifest that earlier runs saved under `key`, or NULL. The index never
 * changes, and entries last until ledger_close. */
const ledger_entry_t *ledger_find(const ledger_t *ledger, ledger_type_t type, ledger_key_t key);
size_t ledger_count(const ledger_t *ledger, ledger_type_t type);

/* Named state, for any thread. A run finds all names as they were just after some one save: the
 * latest of which everything is intact. Their payloads were verified by ledger_open. */
bool ledger_save_state(ledger_t *ledger, ledger_key_t key, const void *data, size_t size,
                       fault_t *fault);
/* Sees this run's saves too. False if there is none. */
bool ledger_find_state(ledger_t *ledger, ledger_key_t key, ledger_place_t *place);
bool ledger_sync_state(ledger_t *ledger, fault_t *fault);

/* Writing. Any number of threads may use a writer at once. A record outlives its process as soon
 * as it is written. It outlives its node, and other nodes are sure to see it, once it is synced,
 * which a thread of the writer's does about a second later. A record that fails harms no other. */

typedef struct ledger_writer ledger_writer_t;
typedef struct ledger_pen ledger_pen_t;

/* Touches nothing and waits for nothing: the first record makes the file. */
ledger_writer_t *ledger_writer_new(const char *folder, ledger_run_t run, fault_t *fault);
/* Syncs, and warns if that fails. Accepts NULL. */
void ledger_writer_close(ledger_writer_t *writer);
/* Syncs every record that was finished before the call. */
bool ledger_writer_sync(ledger_writer_t *writer, fault_t *fault);

/* A whole record, in one system call if it is small. `place` may be NULL. */
bool ledger_append(ledger_writer_t *writer, const ledger_record_t *record, const void *payload,
                   ledger_place_t *place, fault_t *fault);

/* A record in pieces, which must add up to its size. The metadata is copied. */
ledger_pen_t *ledger_begin(ledger_writer_t *writer, const ledger_record_t *record, fault_t *fault);
bool ledger_write(ledger_pen_t *pen, const void *piece, size_t size, fault_t *fault);
/* Either of these frees the pen. After a failed write, abandon it. */
bool ledger_finish(ledger_pen_t *pen, ledger_place_t *place, fault_t *fault);
void ledger_abandon(ledger_pen_t *pen);

/* Reading. A payload that is damaged, cut or gone fails with GDRT_ERR_LOST. */

typedef struct ledger_reader ledger_reader_t;

/* All place->size bytes. After a failure, `out` holds nothing of use. */
bool ledger_load(const char *folder, const ledger_place_t *place, void *out, fault_t *fault);
/* The same, keeping nothing. */
bool ledger_verify(const char *folder, const ledger_place_t *place, fault_t *fault);

/* In pieces, from the start. The read that takes the last byte checks them all, so no piece may be
 * relied on until that one has succeeded. */
ledger_reader_t *ledger_reader_open(const char *folder, const ledger_place_t *place,
                                    fault_t *fault);
bool ledger_read(ledger_reader_t *reader, void *piece, size_t size, fault_t *fault);
void ledger_reader_close(ledger_reader_t *reader); /* accepts NULL */

#endif
