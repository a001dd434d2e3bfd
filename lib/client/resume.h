/* Saving marked results, and finding those of earlier runs.
 *
 * A future has a key, made of its task and its inputs' keys. The client holds a marked one until it
 * is saved: by this process if it is inline, and otherwise by its owner. Before a marked task is
 * submitted, its keys are sought in rank 0's index. The scheduler sees only puts and plain tasks.
 *
 * A client has a resume_t just if the job has a checkpoint folder. */
#ifndef GDRT_CLIENT_RESUME_H
#define GDRT_CLIENT_RESUME_H

#include "checkpoint/key.h"
#include "client/request.h"

#include <limits.h>

#define KIND_RESTORE "gdrt.restore" /* its arguments are a saved_t for each output */

/* What rank 0 tells the others. Plain data; all zero if there is no folder. */
typedef struct resume_terms {
    ledger_run_t run;
    uint64_t nonce;     /* no other run has the same */
    uint64_t n_records; /* that earlier runs have left */
    char folder[PATH_MAX];
} resume_terms_t;

/* resume.c */

/* Before the client has any future. `ledger` is borrowed, and NULL except on rank 0. */
bool resume_open(client_t *client, const resume_terms_t *terms, ledger_t *ledger, fault_t *fault);
/* Without the lock, after client_close and while the store lasts. Accepts NULL. */
void resume_close(client_t *client);

/* These need the lock. */
bool resume_on_message(resume_t *resume, uint32_t from, uint32_t type, reader_t *body,
                       fault_t *fault);
void resume_on_peer_gone(resume_t *resume, uint32_t peer);
activity_t resume_poll(resume_t *resume);
/* Whether every marked result that has finished is in a log. */
bool resume_is_idle(const resume_t *resume);
/* Likewise, and none is being made again because it was lost before that. */
bool resume_is_complete(const resume_t *resume);

/* flushing.c, on rank 0 and with the lock. A round is begun, and then each peer is asked. */
void flushing_begin(resume_t *resume);
void flushing_ask(resume_t *resume, uint32_t peer);
bool flushing_is_over(const resume_t *resume);

/* keys.c. A future's key is set before any other thread sees it. */

static inline bool resume_is_on(const gdrt_t *rt)
{
    return rt && rt->client->has_keys;
}

ledger_key_t future_key(const gdrt_future_t *future);
/* These two pass over a future that failed at once. */
void future_set_key(gdrt_future_t *future, ledger_key_t key);
void future_key_by_content(gdrt_future_t *future, const void *data, size_t size);

/* These need the lock. A task's key covers all its outputs, and a shuffle's all its partitions. */
ledger_key_t request_key(const client_t *client, const request_t *request);
ledger_key_t shuffle_key(const client_t *client, const wire_shuffle_t *head,
                         const gdrt_shuffle_desc_t *desc);

static inline ledger_key_t output_key(ledger_key_t key, uint32_t output)
{
    return key_add_number(key, output);
}

void outputs_set_keys(gdrt_future_t *const *outputs, uint32_t count, ledger_key_t key);
/* Without the lock. The key of a task with no index; none if it could not be submitted. */
ledger_key_t task_desc_key(gdrt_t *rt, const gdrt_task_desc_t *desc);

/* For a result that this run may make otherwise than another would. */
ledger_key_t future_unique_key(const gdrt_future_t *future);
/* Says, once, that a mark is in vain. `what` is "task" or "shuffle"; for a table both are NULL. */
void resume_warn_no_key(const client_t *client, const char *what, const char *kind);

/* saving.c. All but the last need the lock. */

/* Has outputs saved under their keys once they exist. Each run of `per_task` is one task's. */
void saving_watch(resume_t *resume, gdrt_future_t *const *outputs, size_t count, uint32_t per_task);
/* The scheduler has described a result, or with NULL has said that it has failed. */
void saving_on_outcome(resume_t *resume, uint64_t id, const wire_object_t *value);
/* Waits while too much has finished and is not yet saved. */
void saving_keep_pace(resume_t *resume);
/* The caller has borrowed the client. `data` is NULL if there was no memory for it. */
void saving_add_manifest(const gdrt_t *rt, ledger_key_t key, const void *data, size_t size);

/* restoring.c. Without the lock. These wait for the file system, and for no task. */

typedef struct wish {
    const ledger_key_t *keys;
    size_t count;
    uint32_t per_group; /* each run of this many is restored whole, or not at all */
    bool is_of_one_run; /* a group's records must all have been saved by the same */
    bool is_dealt;      /* to the workers in turn */
    uint32_t where;     /* otherwise; as a task's */
} wish_t;

/* Gives a future for each key of the groups that were found intact, and NULL for the others.
 * Returns the number of those groups. */
size_t restoring_grant(gdrt_t *rt, const wish_t *wish, gdrt_future_t **outputs);
/* All the outputs of one task or shuffle. `outputs` is written only on success. `wish` lacks keys.
 */
bool restoring_grant_outputs(gdrt_t *rt, ledger_key_t key, wish_t wish, gdrt_future_t **outputs);
/* For free(); NULL if there is none. */
void *restoring_find_manifest(gdrt_t *rt, ledger_key_t key, size_t *size);
/* Whether it is worth looking. */
bool restoring_may_find(const gdrt_t *rt);

gdrt_status_t restoring_task(gdrt_task_t *task);

#endif
