/* The ranks that start together. Only start-up and the very end of a job use these.
 * A process with no launcher is a group of one, and never starts MPI. */
#ifndef GDRT_RUNTIME_GROUP_H
#define GDRT_RUNTIME_GROUP_H

#include "base/fault.h"
#include "base/log.h"

enum { HOST_NAME_SIZE = 72 };

typedef struct rank_label {
    char text[HOST_NAME_SIZE + 88];
} rank_label_t;

/* "rank 3 (node2)" */
rank_label_t rank_label(uint32_t rank, const char *host);

typedef struct group {
    uint32_t rank, size;
    uint32_t node_rank, node_size;
    char host[HOST_NAME_SIZE];
    rank_label_t label;
    uint64_t patience; /* a collective that takes longer aborts the job; 0 for no limit */
    struct communicators *mpi;
} group_t;

typedef enum group_scope { WHOLE_JOB, THIS_NODE } group_scope_t;

/* On failure, the cause has been logged. */
bool group_open(group_t *group);
/* A group of one, whatever launcher there is. */
void group_open_alone(group_t *group);
/* Whether MPI runs, and it was the application that started it. */
bool group_borrows_mpi(const group_t *group);
/* Calls `stop` when the application finalises MPI, while that still works. */
void group_before_finalize(void (*stop)(void));
/* Collective. Finalises MPI if group_open started it. */
void group_close(group_t *group);

/* In place of group_close, when a rank is lost. If the application then finalises MPI, which would
 * wait for ever, the job is aborted. */
void group_abandon(const group_t *group);
/* Has the launcher kill every rank, this one too. Returns only if there is no launcher. */
void group_abort(const group_t *group, int status);

/* The rest are collective. */

void group_meet(const group_t *group);
bool group_any(const group_t *group, bool holds);
/* True if `ok` is on every rank. Otherwise the first rank that failed logs its fault, for all,
 * and that becomes every rank's last error. */
bool group_agree(const group_t *group, bool ok, const fault_t *fault);
/* The first rank whose text is not empty logs it, for all. */
void group_notice(const group_t *group, log_level_t level, const char *text);

void group_gather(const group_t *group, group_scope_t scope, const void *mine, void *all,
                  size_t size_each);
/* To rank 0; the other ranks' `all` is not used. */
void group_collect(const group_t *group, const void *mine, void *all, size_t size_each);
/* From the scope's first rank. */
void group_broadcast(const group_t *group, group_scope_t scope, void *data, size_t size);

#endif
