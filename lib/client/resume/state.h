/* What the files of this folder share. It is guarded by the loop's lock, except where it says. */
#ifndef GDRT_CLIENT_RESUME_STATE_H
#define GDRT_CLIENT_RESUME_STATE_H

#include "checkpoint/scribe.h"
#include "client/resume.h"

/* The body of MSG_SAVE. */
typedef struct wire_save {
    uint64_t id;
    ledger_key_t key;
} wire_save_t;

/* The body of MSG_WRITTEN, and then the text of a failure. */
typedef struct wire_written {
    uint64_t id;
    uint64_t status; /* GDRT_ERR_LOST if the peer does not have the object */
    saved_t saved;
} wire_written_t;

/* The body of MSG_SEEK, and then keys; and of MSG_FOUND, and then a saved_t for each. */
typedef struct wire_seek {
    uint64_t serial;
    uint32_t type, count;
} wire_seek_t;

typedef enum warning { WARNING_UNSAVED, WARNING_DAMAGE, WARNINGS } warning_t;

struct resume {
    client_t *client; /* the first group never changes */
    resume_terms_t terms;
    ledger_t *ledger;
    scribe_t *scribe;
    uint32_t restore_kind;

    list_t savings;
    idmap_t slots; /* of the savings, by their futures' ids */
    list_t asked;  /* slots whose owners have yet to answer */
    size_t n_writing, n_locating;
    uint64_t bytes_writing;
    map_t gone; /* has the peers, plus one, that will never answer */

    list_t seekers;
    uint64_t next_seek;

    uint64_t flush_wanted; /* the round that this peer has yet to start on, or 0 */
    uint64_t flush_round;  /* these two on rank 0 */
    map_t flushers;        /* has the peers, plus one, that have yet to answer it */

    atomic_bool has_warned[WARNINGS], has_warned_of_key;
};

/* resume.c. Any thread. Each warning is given once. */
void resume_warn(resume_t *resume, warning_t warning, const char *cause);

static inline mailbag_t *resume_mailbag(const resume_t *resume)
{
    return loop_mailbag(resume->client->config.loop);
}

/* saving.c */
bool saving_on_written(resume_t *resume, uint32_t from, reader_t *body, fault_t *fault);
void saving_on_peer_gone(resume_t *resume, uint32_t peer);
/* Without the lock. */
void saving_drop_all(resume_t *resume);

/* seeking.c */

typedef struct finding {
    saved_t saved;
    const void *payload; /* if it is at hand, and known to be intact */
} finding_t;

/* Without the lock, for a caller that has borrowed the client. `findings` starts zeroed. */
void seeking_find(resume_t *resume, ledger_type_t type, const ledger_key_t *keys, size_t count,
                  finding_t *findings);
bool seeking_on_seek(resume_t *resume, uint32_t from, reader_t *body, fault_t *fault);
bool seeking_on_found(resume_t *resume, reader_t *body, fault_t *fault);

/* flushing.c */
bool flushing_on_flush(resume_t *resume, reader_t *body, fault_t *fault);
bool flushing_on_flushed(resume_t *resume, uint32_t from, reader_t *body, fault_t *fault);
/* True if it has started anything. */
bool flushing_advance(resume_t *resume);

#endif
